; Long loops, deep recursion and data that outlives many collections.

; The call is in every kind of tail position at once.
(define (spin n)
  (cond ((= n 0) 'done)
        (else (and #t (or #f (when #t (unless #f (let () (begin 0 (if #t (apply spin (list (- n 1)))))))))))))
(assert-equal (spin 300000) 'done)

(define (depth n) (if (= n 0) 0 (+ 1 (depth (- n 1)))))
(assert-equal (depth 5000) 5000)
(assert-equal (try (lambda () (depth -1)) (lambda (message) (substring message 0 14))) "stack overflow")

(define (each from to step visit)
  (when (< from to) (visit from) (each (+ from step) to step visit)))

(define before (live-bytes))
(define table (make-table))
(each 0 30000 1 (lambda (i) (table-set! table (number->string i) (vector i))))
(each 0 30000 3 (lambda (i) (table-delete! table (number->string i))))
(assert-equal (table-count table) 20000)
(each 0 30000 1
      (lambda (i) (assert-equal (table-ref table (number->string i)) (and (> (remainder i 3) 0) (vector i)))))

(define held (- (live-bytes) before))
(assert-equal (> held (* 250000 (word-size))) #t)
(set! table #f)
(assert-equal (< (- (live-bytes) before) (quotient held 4)) #t)

; These ports are too small to fill the nursery, so it is their buffers that bring collections on.
(each 0 900 1 (lambda (i) (open-input-file "sample.txt")))
(assert-equal (< (open-port-count) 600) #t)

; A weak table reuses the room of its dead entries.
(define weak (make-weak-table))
(each 0 200000 1 (lambda (i) (table-set! weak (list i) i) (when (= (remainder i 1000) 0) (collect 1))))
(assert-equal (< (- (live-bytes) before) 1000000) #t)
