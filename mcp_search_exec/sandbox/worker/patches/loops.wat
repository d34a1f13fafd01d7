;; The functions that loops.py adds to the guest.

;; The processor works on the four sums at once. The original does the last few products, and all
;; of a short or strided vector.
(func $dot_in_four_sums
  (param $count i32) (param $x i32) (param $x_step i32) (param $y i32) (param $y_step i32)
  (result f64)
  (local $a f64) (local $b f64) (local $c f64) (local $d f64)
  (if (i32.or
        (i32.lt_s (local.get $count) (i32.const 16))
        (i32.or
          (i32.ne (local.get $x_step) (i32.const 1)) (i32.ne (local.get $y_step) (i32.const 1))))
    (then (return {original})))
  (loop $next
    (local.set $a
      (f64.add (local.get $a) (f64.mul (f64.load (local.get $x)) (f64.load (local.get $y)))))
    (local.set $b
      (f64.add (local.get $b)
        (f64.mul (f64.load offset=8 (local.get $x)) (f64.load offset=8 (local.get $y)))))
    (local.set $c
      (f64.add (local.get $c)
        (f64.mul (f64.load offset=16 (local.get $x)) (f64.load offset=16 (local.get $y)))))
    (local.set $d
      (f64.add (local.get $d)
        (f64.mul (f64.load offset=24 (local.get $x)) (f64.load offset=24 (local.get $y)))))
    (local.set $x (i32.add (local.get $x) (i32.const 32)))
    (local.set $y (i32.add (local.get $y) (i32.const 32)))
    (br_if $next
      (i32.ge_s (local.tee $count (i32.sub (local.get $count) (i32.const 4))) (i32.const 4))))
  (f64.add
    (f64.add (f64.add (local.get $a) (local.get $b)) (f64.add (local.get $c) (local.get $d)))
    {original}))

;; A ufunc's loop. It is a reduction if its first input is also its output, and neither moves.
;; Most values then lose to the best so far, which a branch finds without waiting. NaN never loses.
(func $extreme (param $arrays i32) (param $sizes i32) (param $steps i32) (param $data i32)
  (local $at i32) (local $step i32) (local $count i32) (local $best {type}) (local $value {type})
  (local.set $count (i32.load (local.get $sizes)))
  (if (i32.or
        (i32.or
          (i32.lt_s (local.get $count) (i32.const 64))
          (i32.ne (i32.load (local.get $arrays)) (i32.load offset=8 (local.get $arrays))))
        (i32.or (i32.load (local.get $steps)) (i32.load offset=8 (local.get $steps))))
    (then {original} (return)))
  (local.set $best ({type}.load (i32.load (local.get $arrays))))
  (local.set $at (i32.load offset=4 (local.get $arrays)))
  (local.set $step (i32.load offset=4 (local.get $steps)))
  (loop $next
    (if (i32.eqz ({type}.{loses} (local.tee $value ({type}.load (local.get $at))) (local.get $best)))
      (then (local.set $best ({type}.{choose} (local.get $best) (local.get $value)))))
    (local.set $at (i32.add (local.get $at) (local.get $step)))
    (br_if $next (local.tee $count (i32.sub (local.get $count) (i32.const 1)))))
  ({type}.store (i32.load (local.get $arrays)) (local.get $best)))
