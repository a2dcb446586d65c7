; Errors unwind with longjmp, and the roots and the heap are right afterwards.

(define (failure thunk) (try thunk (lambda (message) message)))

(assert-equal (failure (lambda () 'none)) 'none)
(assert-equal (failure (lambda () (car 5))) "car: expected a pair, got 5")
(assert-equal (failure (lambda () (missing))) "missing is not defined")
(assert-equal (failure (lambda () (failure))) "failure takes 1 argument, got 0")
(assert-equal (failure (lambda () (vector-ref (vector 1) 1))) "vector-ref: 1 is outside the range 0 to 0")
; Some systems refuse to open a folder, and others to read it.
(define refusal (failure (lambda () (read-file "."))))
(assert-equal (substring refusal (string-length "cannot open") (string-length refusal)) " .: Is a directory")
(assert-equal (failure (lambda () (try (lambda () (error "in")) (lambda (message) (error "out"))))) "out")

(define (descend depth)
  (if (= depth 0) (error "bottom") (cons (list depth) (descend (- depth 1)))))
(assert-equal (list (list 1) (failure (lambda () (descend 10))) (collect 2) (list 2))
              (list '(1) "bottom" (collect 0) '(2)))
