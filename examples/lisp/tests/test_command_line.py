"""What clrlisp prints, and that a bad program gets a message and not a crash."""

import re

from harness import IS_WINDOWS, ROOT_MODES, STRESS, LispTest, clrlisp, needs_byte_arguments

EMPTY = "NUL" if IS_WINDOWS else "/dev/null"
# The second is musl's.
OUT_OF_DESCRIPTORS = "(Too many open files|No file descriptors available)"
CYCLE = "(define (cycle) (define v (vector 0)) (vector-set! v 0 v) v)"
BAD_PROGRAMS = [
    ("(car", "a ( is never closed"),
    (")", "unexpected )"),
    ("'", "the file ends in the middle of a form"),
    ('"abc', "a string is never closed"),
    ('"abc\\', "a backslash in a string"),
    ('"\\x;"', "hexadecimal digits"),
    ("'(1 . 2 3)", "expected ) after"),
    ("'(. 2)", "unexpected ."),
    ("1.5", "1.5 is not a 64-bit integer"),
    ("9223372036854775808", "is not a 64-bit integer"),
    (b"\xff", "is not UTF-8 text"),
    ("()", "write the empty list as '()"),
    ("(+ 1 . 2)", "cannot have a dot"),
    ("(if)", "expected (if test"),
    ("(lambda (1) 1)", "expected the name of a variable, got 1"),
    ("(lambda (a a) 1)", "a is declared twice"),
    ("(lambda () (define))", "expected (define name value)"),
    ("(lambda () (if 1 (define a 1)))", "define belongs at the top level"),
    ("(define a 1 2)", "expected (define name value)"),
    ("(let (a) 1)", "a binding of let is (name value)"),
    ("(let loop ())", "let needs a list of bindings and a body"),
    ("(cond 1)", "a clause of cond"),
    ("(cond (else 1) (1 1))", "else must be the last"),
    ("(set! a 1)", "a is not defined"),
    ("(let () (define a b) (define b 1) a)", "b is not defined"),
    ("(1 2)", "cannot call 1"),
    ("(cons 1)", "cons takes 2 arguments, got 1"),
    ("((lambda (a . b) a))", "the procedure takes at least 1 argument, got 0"),
    ("(apply + 1)", "apply: expected a list, got 1"),
    ("(length '(1 . 2))", "length: expected a list"),
    ('(+ 1 "a")', "+: expected an integer, got a string"),
    ("(quotient 1 0)", "division by zero"),
    ("(quotient -9223372036854775808 -1)", "does not fit"),
    ("(* 4294967296 4294967296)", "does not fit"),
    ("(make-vector -1 0)", "-1 is outside the range"),
    ('(substring "abc" 2 1)', "1 is outside the range 2 to 3"),
    ('(read-file "a\\x0;b")', "holds a NUL"),
    (f'(define p (open-input-file "{EMPTY}")) (close-port p) (read-chunk p)', "the port is closed"),
    ("(assert-equal '(1) '(2))", "expected (2)"),
    ("(define (f) (+ 1 (f))) (f)", "stack overflow"),
    ("(define (f m) (try (lambda () (f m)) error)) (f 0)", "stack overflow"),
    ("(" * 1_000_000, "stack overflow"),
    (CYCLE + "(display (cycle))", "stack overflow"),
    (CYCLE + "(equal? (cycle) (cycle))", "stack overflow"),
]


def allow_few_descriptors():
    import resource

    resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20))


class CommandLine(LispTest):
    def test_bad_programs(self):
        for source, cause in BAD_PROGRAMS:
            with self.subTest(source=source[:60]):
                self.assert_failed(clrlisp(self.save(source)), cause)

    def test_an_error_names_the_line_of_its_form(self):
        for ending in ["\n", "\r\n", "\r"]:
            path = self.save(ending.join(["\ufeff; comment", "1", "(car", "1)"]))
            self.assert_failed(clrlisp(path), f"{path}:3\n")

    def test_printing_and_arguments(self):
        path = self.save('(write (list arguments (vector 1 #t) \'(a . b) "\\"\\n")) (display "é\\x0;" car)')
        expected = '(("x" "--é") #(1 #t) (a . b) "\\"\\xa;")é\0#<a procedure>'
        self.assert_printed(clrlisp(path, "x", "--é"), expected)

    def test_file_names_beyond_any_code_page(self):
        text = self.save("read", "данные 語😀.txt")
        program = self.save("(display (read-file (car arguments)))", "é 😀.lisp")
        self.assert_printed(clrlisp(program, text), "read")
        self.assert_failed(clrlisp(self.folder / "нет"), "нет: No such file")

    @needs_byte_arguments
    def test_an_argument_that_is_not_utf8(self):
        # The second is as long as the U+FFFD that would replace it.
        for argument in [b"\xff", b"\xf0\x9f\x98"]:
            self.assert_failed(clrlisp(self.save("1"), "x", argument), "argument 2 is not UTF-8")

    def test_usage(self):
        self.assert_failed(clrlisp(), "usage", status=2)
        self.assert_failed(clrlisp("--fast"), "unknown option --fast", status=2)
        self.assert_failed(clrlisp(self.folder / "absent"), "No such file")

    def test_running_out_of_memory_can_be_caught(self):
        path = self.save("""
            (define (hoard kept) (hoard (cons (make-vector 100 0) kept)))
            (display (try (lambda () (hoard '())) (lambda (message) (substring message 0 20))))
            (display " " (vector-length (make-vector 500000 0)))""")
        for flags in ROOT_MODES:
            with self.subTest(flags=flags):
                result = clrlisp(*flags, path, settings={"CLRHEAP_GCHeapHardLimit": str(32 << 20)})
                self.assert_printed(result, "OutOfMemoryException 500000")

    def test_stats_end_with_a_full_collection(self):
        path = self.save("(define kept (make-vector 2000 0)) (make-vector 5000 0)")
        stats = clrlisp("--stats", path).stdout
        self.assertIn("Collections: 1 (generation 0: 0, 1: 0, 2: 1), the final one included", stats)
        live = int(re.search(r"Live: +(\d+) bytes, after a final full collection", stats)[1])
        word = int(clrlisp(self.save("(display (word-size))")).stdout)
        self.assertTrue(word * 2000 < live < word * 5000, live)

    def test_unclosed_ports_do_not_run_out_of_descriptors(self):
        path = self.save(f"""
            (let next ((i 0)) (when (< i 3000) (open-input-file "{EMPTY}") (next (+ i 1))))
            (define (hoard kept) (hoard (cons (open-input-file "{EMPTY}") kept)))
            (display (try (lambda () (hoard '())) (lambda (message) message)))""")
        # The C library of Windows has a limit of its own.
        limit = None if IS_WINDOWS else allow_few_descriptors
        # With so big a nursery, only the lack of descriptors can start a collection.
        for settings in [STRESS, {"CLRHEAP_GCgen0size": str(256 << 20)}]:
            for flags in ROOT_MODES:
                with self.subTest(flags=flags, settings=settings):
                    result = clrlisp(*flags, path, settings=settings, preexec_fn=limit)
                    self.assertEqual((result.returncode, result.stderr), (0, ""))
                    self.assertRegex(result.stdout, f"^cannot open {EMPTY}: {OUT_OF_DESCRIPTORS}$")
