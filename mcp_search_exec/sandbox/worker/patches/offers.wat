;; The functions that offers.py adds to the guest.
;;
;; Tests use two words at the far end of the C stack, to compare the two kinds of routine:
;;   1056  If this is not 0, nothing is offered.
;;   1060  The number of offers that the host has taken.

;; Whether the host has done the work. The second argument of its function is OFFER_MARK.
(func $offer_to_host (param $frame i32) (param $number i32) (result i32)
  (if (i32.load (i32.const 1056)) (then (return (i32.const 0))))
  (if (call $host_door_call (local.get $frame) (i32.const -1) (local.get $number) (i32.const 0))
    (then (return (i32.const 0))))
  (i32.store (i32.const 1060) (i32.add (i32.load (i32.const 1060)) (i32.const 1)))
  (i32.const 1))

;; The arguments are left just below the stack pointer, where nothing disturbs them meanwhile.
(func $offering {signature}
  (local $frame i32)
  f64.const 1
  {multiply_by_sizes}
  f64.const {least_work}
  f64.ge
  (if
    (then
      (local.set $frame (i32.sub (global.get $stack_pointer) (i32.const {frame_bytes})))
      {store_arguments}
      (if (call $offer_to_host (local.get $frame) (i32.const {number})) (then (return)))))
  {original})
