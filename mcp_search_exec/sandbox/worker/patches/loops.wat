;; The functions that loops.py adds to the guest.

;; The original does the last few terms, and all of a short or strided vector.
(func $dot
  (param $count i32) (param $x i32) (param $x_step i32) (param $y i32) (param $y_step i32)
  (result f64)
  (local $sum f64)
  (if (i32.or
        (i32.lt_s (local.get $count) (i32.const 16))
        (i32.or
          (i32.ne (local.get $x_step) (i32.const 1)) (i32.ne (local.get $y_step) (i32.const 1))))
    (then (return {original})))
  (loop $next
    {sum_of_terms}
    (local.set $sum (f64.add (local.get $sum)))
    (local.set $x (i32.add (local.get $x) (i32.const {term_bytes})))
    (local.set $y (i32.add (local.get $y) (i32.const {term_bytes})))
    (local.set $count (i32.sub (local.get $count) (i32.const {terms})))
    (br_if $next (i32.ge_s (local.get $count) (i32.const {terms}))))
  (f64.add (local.get $sum) {original}))

;; A ufunc's loop. It is a reduction if its first input is also its output, and neither moves.
;; The best so far is then written only when it changes. A NaN takes its place, and stays.
(func $extreme (param $arrays i32) (param $sizes i32) (param $steps i32) (param $data i32)
  (local $count i32) (local $at i32) (local $step i32) (local $best_at i32)
  (local $best {type}) (local $value {type})
  (local.set $count (i32.load (local.get $sizes)))
  (local.set $best_at (i32.load (local.get $arrays)))
  (if (i32.or
        (i32.or
          (i32.eqz (local.get $count))
          (i32.ne (local.get $best_at) (i32.load offset=8 (local.get $arrays))))
        (i32.or (i32.load (local.get $steps)) (i32.load offset=8 (local.get $steps))))
    (then {original} (return)))
  (local.set $at (i32.load offset=4 (local.get $arrays)))
  (local.set $step (i32.load offset=4 (local.get $steps)))
  (loop $next
    (local.set $best ({type}.load (local.get $best_at)))
    (local.set $value ({type}.load (local.get $at)))
    (if (i32.eqz ({type}.{loses} (local.get $value) (local.get $best)))
      (then
        (if ({type}.ne (local.get $best) (local.get $best)) (then (return)))
        ({type}.store (local.get $best_at) (local.get $value))))
    (local.set $at (i32.add (local.get $at) (local.get $step)))
    (br_if $next (local.tee $count (i32.sub (local.get $count) (i32.const 1))))))
