"""The pages show the code that is compiled here, and say what it prints."""

import os
import re
import subprocess
import textwrap
import unittest
from pathlib import Path

HERE = Path(__file__).parent
DOCS = HERE.parent.parent / "docs"
HEADER = (HERE.parent.parent / "include" / "clrheap.h").read_text()
GUIDE = (DOCS / "embedding.md").read_text()
PAGES = {name: (DOCS / name).read_text() for name in ["embedding.md", "jit.md", "from-boehm.md"]}
LAUNCHER = [it for it in [os.environ["LAUNCHER"]] if it]
WORD = int(os.environ["WORD"])
VERIFY = {"CLRHEAP_HeapVerify": "1"}
STRESS = {**VERIFY, "CLRHEAP_GCStress": "1"}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page, re.DOTALL | re.MULTILINE)


def run(program, *arguments, settings=None):
    return subprocess.run(
        [*LAUNCHER, Path(os.environ["PROGRAMS"], program + os.environ["SUFFIX"]), *arguments],
        env={**os.environ, **(settings or {})},
        capture_output=True,
        text=True,
        check=False,
    )


def flags_of(step):
    """The flags that the guide's table gives for a step."""
    row = re.search(rf"^\| {step}\. .*", GUIDE, re.MULTILINE)[0]
    return str(
        sum(int(re.search(rf"#define {name} (\d+)", HEADER)[1]) for name in re.findall(r"CLR_\w+", row))
    )


def without_addresses(text):
    return re.sub("0x[0-9a-f]+", "0x", text)


class Pages(unittest.TestCase):
    def test_each_block_of_code_is_in_a_program(self):
        sources = "".join("\n" + path.read_text() for path in HERE.glob("*.c"))
        for name in ["embedding.md", "jit.md"]:
            self.assertTrue(blocks(PAGES[name], "c"))
            for block in blocks(PAGES[name], "c"):
                with self.subTest(block=block):
                    self.assertTrue(any("\n" + textwrap.indent(block, by) in sources for by in ["", "    "]))

    def test_each_name_is_in_a_header(self):
        headers = HEADER + (DOCS.parent / "include" / "clrheap_inline.h").read_text()
        name = r"\b(?:Clr|CLR_)\w+"
        self.assertEqual(
            set(re.findall(name, "\n".join(PAGES.values()))) - set(re.findall(name, headers)), set()
        )

    @unittest.skipIf(WORD == 4, "the page gives the offsets of 64-bit targets")
    def test_the_offsets(self):
        rows = re.findall(r"^\| `Clr\w+\.\w+` \| \d+ \| \d+ \|", PAGES["jit.md"], re.MULTILINE)
        self.assertEqual(rows, run("jit").stdout.splitlines())

    def test_each_step_works(self):
        for step in [1, 3, 4, 5]:
            for settings in [{}, STRESS]:
                with self.subTest(step=step, settings=settings):
                    result = run(f"step{step}", flags_of(step), settings=settings)
                    self.assertEqual(result.returncode, 0, result.stderr)
                    if step >= 4 or not settings:
                        self.assertEqual(result.stderr, "")

    def test_the_verifier_says_what_the_guide_quotes(self):
        guide = re.sub(r"(?<=at offset )\d+", lambda offset: str(int(offset[0]) * WORD // 8), GUIDE)
        advice, missed_barrier, missed_root = map(without_addresses, blocks(guide, "text"))
        self.assertEqual(without_addresses(run("step1", flags_of(2), settings=VERIFY).stderr), advice)
        for code, step, quoted in [("step1", 3, missed_barrier), ("step4", 5, missed_root)]:
            with self.subTest(step=step):
                result = run(code, flags_of(step), settings=STRESS)
                self.assertIn(quoted, without_addresses(result.stderr))
                self.assertNotEqual(result.returncode, 0)

    def test_moving_needs_its_step(self):
        self.assertNotEqual(run("step3", flags_of(4), settings=STRESS).returncode, 0)
