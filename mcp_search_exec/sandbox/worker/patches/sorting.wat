;; The functions that sorting.py adds to the guest.
;;
;; A pair takes 8 bytes: a value's index in the low half, and its leading bits in the high half.

;; An unsigned number that sorts as the value at this address does. NaN comes last.
(func $sort_key (param $at i32) (param $size i32) (param $is_float i32) (result i64)
  (local $float f64) (local $bits i64)
  (if (local.get $is_float)
    (then
      (local.set $float
        (if (result f64) (i32.eq (local.get $size) (i32.const 8))
          (then (f64.load (local.get $at)))
          (else (f64.promote_f32 (f32.load (local.get $at))))))
      (if (f64.ne (local.get $float) (local.get $float)) (then (return (i64.const -1))))
      ;; A negative float grows as its other bits shrink, so those are inverted.
      (local.set $bits (i64.reinterpret_f64 (local.get $float)))
      (local.set $bits
        (i64.xor
          (local.get $bits) (i64.shr_u (i64.shr_s (local.get $bits) (i64.const 63)) (i64.const 1)))))
    (else
      (local.set $bits
        (if (result i64) (i32.eq (local.get $size) (i32.const 8))
          (then (i64.load (local.get $at)))
          (else (i64.load32_s (local.get $at)))))))
  (i64.xor (local.get $bits) (i64.const 0x8000000000000000)))

;; Copies pairs, in order of the 11 bits from bit `$shift`. `$places` has room for 2,048 words.
(func $radix_pass
  (param $from i32) (param $to i32) (param $count i32) (param $shift i64) (param $places i32)
  (local $at i32) (local $end i32) (local $place i32) (local $pair i64) (local $next i32)
  (memory.fill (local.get $places) (i32.const 0) (i32.const 8192))
  (local.set $end (i32.add (local.get $from) (i32.shl (local.get $count) (i32.const 3))))
  ;; Count the bytes that each digit's pairs will take.
  (local.set $at (local.get $from))
  (loop $count_next
    (local.set $place
      (i32.add (local.get $places)
        (i32.shl
          (i32.and
            (i32.wrap_i64 (i64.shr_u (i64.load (local.get $at)) (local.get $shift)))
            (i32.const 2047))
          (i32.const 2))))
    (i32.store (local.get $place) (i32.add (i32.load (local.get $place)) (i32.const 8)))
    (br_if $count_next
      (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 8))) (local.get $end))))
  ;; Turn the counts into the address of each digit's first pair.
  (local.set $place (local.get $places))
  (loop $add_next
    (local.set $next (i32.add (local.get $to) (i32.load (local.get $place))))
    (i32.store (local.get $place) (local.get $to))
    (local.set $to (local.get $next))
    (br_if $add_next
      (i32.lt_u
        (local.tee $place (i32.add (local.get $place) (i32.const 4)))
        (i32.add (local.get $places) (i32.const 8192)))))
  (loop $copy_next
    (local.set $pair (i64.load (local.get $from)))
    (local.set $place
      (i32.add (local.get $places)
        (i32.shl
          (i32.and
            (i32.wrap_i64 (i64.shr_u (local.get $pair) (local.get $shift))) (i32.const 2047))
          (i32.const 2))))
    (i64.store (local.tee $next (i32.load (local.get $place))) (local.get $pair))
    (i32.store (local.get $place) (i32.add (local.get $next) (i32.const 8)))
    (br_if $copy_next
      (i32.lt_u (local.tee $from (i32.add (local.get $from) (i32.const 8))) (local.get $end)))))

;; The values' pairs in order, and after them as much spare room, to be freed by the caller.
;; Gives 0 if the array is too short to gain, or if there is not enough memory.
(func $sorted_pairs
  (param $values i32) (param $count i32) (param $size i32) (param $is_float i32) (result i32)
  (local $pairs i32) (local $spare i32) (local $places i32) (local $index i32) (local $at i32)
  (local $key i64) (local $least i64) (local $most i64) (local $unused_bits i64)
  (if (i32.or
        (i32.lt_u (local.get $count) (i32.const 300))
        (i32.gt_u (local.get $count) (i32.const 0x4000000)))
    (then (return (i32.const 0))))
  (local.set $pairs
    (call $malloc (i32.add (i32.shl (local.get $count) (i32.const 4)) (i32.const 8192))))
  (if (i32.eqz (local.get $pairs)) (then (return (i32.const 0))))
  (local.set $spare (i32.add (local.get $pairs) (i32.shl (local.get $count) (i32.const 3))))
  (local.set $places (i32.add (local.get $pairs) (i32.shl (local.get $count) (i32.const 4))))
  (local.set $least (i64.const -1))
  (local.set $at (local.get $spare))
  (loop $key_next
    (local.set $key (call $sort_key (local.get $values) (local.get $size) (local.get $is_float)))
    (i64.store (local.get $at) (local.get $key))
    (if (i64.lt_u (local.get $key) (local.get $least)) (then (local.set $least (local.get $key))))
    (if (i64.gt_u (local.get $key) (local.get $most)) (then (local.set $most (local.get $key))))
    (local.set $values (i32.add (local.get $values) (local.get $size)))
    (br_if $key_next
      (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 8))) (local.get $places))))
  ;; The leading bits are those of the key's distance from the least.
  (local.set $unused_bits (i64.clz (i64.sub (local.get $most) (local.get $least))))
  (local.set $at (local.get $spare))
  (loop $pair_next
    (i64.store (local.get $at)
      (i64.shl (i64.sub (i64.load (local.get $at)) (local.get $least)) (local.get $unused_bits)))
    (i32.store (local.get $at) (local.get $index))
    (local.set $index (i32.add (local.get $index) (i32.const 1)))
    (br_if $pair_next
      (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 8))) (local.get $places))))
  (call $radix_pass
    (local.get $spare) (local.get $pairs) (local.get $count) (i64.const 32) (local.get $places))
  (call $radix_pass
    (local.get $pairs) (local.get $spare) (local.get $count) (i64.const 43) (local.get $places))
  (call $radix_pass
    (local.get $spare) (local.get $pairs) (local.get $count) (i64.const 54) (local.get $places))
  (local.get $pairs))

;; How many pairs, from this one on, have its leading bits.
(func $run_length (param $first i32) (param $end i32) (result i32)
  (local $at i32)
  (local.set $at (local.get $first))
  (loop $next
    (if (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 8))) (local.get $end))
      (then
        (br_if $next
          (i32.eq (i32.load offset=4 (local.get $at)) (i32.load offset=4 (local.get $first)))))))
  (i32.shr_u (i32.sub (local.get $at) (local.get $first)) (i32.const 3)))

(func $sort (param $values i32) (param $count i32)
  (local $pairs i32) (local $end i32) (local $at i32) (local $to i32)
  (local.set $pairs
    (call $sorted_pairs
      (local.get $values) (local.get $count) (i32.const {size}) (i32.const {is_float})))
  (if (i32.eqz (local.tee $at (local.get $pairs))) (then {original} (return)))
  ;; Gather the values in the spare room, and copy them back.
  (local.set $to
    (local.tee $end (i32.add (local.get $pairs) (i32.shl (local.get $count) (i32.const 3)))))
  (loop $gather_next
    ({type}.store (local.get $to)
      ({type}.load
        (i32.add (local.get $values) (i32.mul (i32.load (local.get $at)) (i32.const {size})))))
    (local.set $to (i32.add (local.get $to) (i32.const {size})))
    (br_if $gather_next
      (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 8))) (local.get $end))))
  (memory.copy (local.get $values) (local.get $end) (i32.sub (local.get $to) (local.get $end)))
  ;; From here on, the parameters describe one run.
  (local.set $at (local.get $pairs))
  (loop $run_next
    (local.set $count (call $run_length (local.get $at) (local.get $end)))
    (if (i32.gt_u (local.get $count) (i32.const 1)) (then {original}))
    (local.set $values (i32.add (local.get $values) (i32.mul (local.get $count) (i32.const {size}))))
    (local.set $at (i32.add (local.get $at) (i32.shl (local.get $count) (i32.const 3))))
    (br_if $run_next (i32.lt_u (local.get $at) (local.get $end))))
  (call $free (local.get $pairs)))

;; numpy passes `$order` as 0, 1, 2, ..., so it can be overwritten.
(func $argsort (param $values i32) (param $order i32) (param $count i32)
  (local $pairs i32) (local $end i32) (local $at i32) (local $to i32)
  (local.set $pairs
    (call $sorted_pairs
      (local.get $values) (local.get $count) (i32.const {size}) (i32.const {is_float})))
  (if (i32.eqz (local.tee $at (local.get $pairs))) (then {original} (return)))
  (local.set $end (i32.add (local.get $pairs) (i32.shl (local.get $count) (i32.const 3))))
  (local.set $to (local.get $order))
  (loop $copy_next
    (i32.store (local.get $to) (i32.load (local.get $at)))
    (local.set $to (i32.add (local.get $to) (i32.const 4)))
    (br_if $copy_next
      (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 8))) (local.get $end))))
  ;; From here on, `$order` and `$count` describe one run.
  (local.set $at (local.get $pairs))
  (loop $run_next
    (local.set $count (call $run_length (local.get $at) (local.get $end)))
    (if (i32.gt_u (local.get $count) (i32.const 1)) (then {original}))
    (local.set $order (i32.add (local.get $order) (i32.shl (local.get $count) (i32.const 2))))
    (local.set $at (i32.add (local.get $at) (i32.shl (local.get $count) (i32.const 3))))
    (br_if $run_next (i32.lt_u (local.get $at) (local.get $end))))
  (call $free (local.get $pairs)))
