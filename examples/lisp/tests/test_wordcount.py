"""Compares programs/wordcount.lisp with collections.Counter."""

import random
import re
from collections import Counter
from pathlib import Path

from harness import ROOT_MODES, STRESS, LispTest, clrlisp, needs_byte_arguments

PROGRAM = Path(__file__).parent.parent / "programs" / "wordcount.lisp"
CHUNK = 16384
# Python also counts four ASCII separators as spaces; Unicode does not.
SPACES = [c for c in map(chr, range(0x10000)) if c.isspace() and not "\x1c" <= c <= "\x1f"]


def report(text):
    counts = Counter(text.split())
    commonest = sorted(counts.items(), key=lambda entry: (-entry[1], entry[0]))[:10]
    rows = "".join(f"{count:10} {word}\n" for word, count in commonest)
    return f"Words:    {sum(counts.values())}\nDistinct: {len(counts)}\n{rows}"


def generate(seed, words):
    chance = random.Random(seed)
    vocabulary = [
        "".join(chance.choices("abcé語😀\u200b\uff21", k=chance.randint(1, 9))) for _ in range(words // 5)
    ]
    return "".join(
        word + "".join(chance.choices(SPACES, k=chance.randint(1, 2)))
        for word in chance.choices(vocabulary, k=words)
    )


class WordCount(LispTest):
    def count(self, content, *flags, settings=None):
        return clrlisp(*flags, PROGRAM, self.save(content), settings=settings)

    def test_generated_text(self):
        for seed, flags in enumerate(ROOT_MODES):
            with self.subTest(flags=flags):
                text = generate(seed, 100_000)
                self.assert_printed(self.count(text, *flags), report(text))

    def test_under_stress(self):
        text = "b a " + "x" * CHUNK + " é a\n😀 c d e f"
        for flags in ROOT_MODES:
            with self.subTest(flags=flags):
                self.assert_printed(self.count(text, *flags, settings=STRESS), report(text))

    def test_files_as_people_save_them(self):
        for text in ["", " \n", "one", "a b\r\nb\r\n", "a\rb\rb", "  a", "\uff21 😀 z Z", "a \ufeffa"]:
            for mark in ["", "\ufeff"]:
                with self.subTest(text=text, mark=mark):
                    self.assert_printed(self.count(mark + text), report(text))

    def test_the_first_and_last_character_of_each_size(self):
        text = "\u00a1 \u07ff \u0800 \ud7ff \ue000 \uffff \U00010000 \U0010ffff"
        self.assert_printed(self.count(text), report(text))

    def test_every_split_across_chunks(self):
        tail = "a😀\u3000é \ufeff語 a😀"
        for shift in range(len(tail.encode()) + 1):
            with self.subTest(shift=shift):
                text = " " * (CHUNK - shift) + tail
                self.assert_printed(self.count(text), report(text))

    def test_words_longer_than_a_chunk(self):
        text = " ".join(["語" * 100_000, "x" * CHUNK, "語" * 100_000])
        self.assert_printed(self.count(text), report(text))

    def test_control_characters_are_shown_and_not_obeyed(self):
        self.assert_printed(self.count("\x1b[2J\x9b%s"), report(r"\x1b;[2J\x9b;%s"))

    def test_what_is_not_utf8_text_is_refused(self):
        for content, cause in [
            ("café au lait".encode("latin-1"), "byte 0xE9 at offset 3 is invalid"),
            (b"a " * CHUNK + b"\x80", f"byte 0x80 at offset {2 * CHUNK} is invalid"),
            (b"\xed\xa0\x80 a", "byte 0xED at offset 0 is invalid"),
            (b"\xc1\xbf", "byte 0xC1 at offset 0 is invalid"),
            (b"\xe0\x9f\xbf", "byte 0xE0 at offset 0 is invalid"),
            (b"\xf0\x8f\xbf\xbf", "byte 0xF0 at offset 0 is invalid"),
            (b"\xf4\x90\x80\x80", "byte 0xF4 at offset 0 is invalid"),
            (b"\xf5\x80\x80\x80", "byte 0xF5 at offset 0 is invalid"),
            (b"\xe8\xaa a", "byte 0xE8 at offset 0 is invalid"),
            (b"ab \xf0\x9f\x98", "byte 0xF0 at offset 3 starts a character that the file cuts short"),
            ("a b".encode("utf-16"), "UTF-16"),
            ("a b".encode("utf-16-be"), "UTF-16"),
            ("да нет".encode("utf-16-le"), "UTF-16"),
            (b"a b\0c", "offset 3 is a NUL"),
        ]:
            with self.subTest(cause=cause):
                result = self.count(content)
                self.assert_failed(result, cause)
                self.assertEqual(result.stdout, "")

    def test_bad_paths(self):
        self.assert_failed(clrlisp(PROGRAM, self.folder / "absent"), "absent: No such file or directory")
        self.assert_failed(clrlisp(PROGRAM, self.folder), "Is a directory")
        self.assert_failed(clrlisp(PROGRAM), "usage")

    @needs_byte_arguments
    def test_a_path_that_is_not_utf8(self):
        self.assert_failed(clrlisp(PROGRAM, b"caf\xe9"), "argument 1 is not UTF-8")

    def test_one_long_line_is_streamed(self):
        text = "alpha beta gamma beta " * 500_000
        result = self.count(text, "--stats", settings={"CLRHEAP_GCHeapHardLimit": str(16 << 20)})
        self.assertEqual(result.stderr, "")
        counted, stats = result.stdout.split("\n\n")
        self.assertEqual(counted + "\n", report(text))
        self.assertGreater(int(re.search(r"Allocated: +(\d+)", stats)[1]), 2 * len(text))
        self.assertGreater(int(re.search(r"Collections: (\d+)", stats)[1]), 1)
        self.assertRegex(stats, rf"GCHeapHardLimit +{16 << 20}\b")
