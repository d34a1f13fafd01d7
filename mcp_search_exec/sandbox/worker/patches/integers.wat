;; The functions that integers.py adds to the guest, and its templates for wrapping others.
;;
;; Type numbers:  5 int, 7 long (the index type), 8 unsigned long, 9 int64, 10 uint64.
;; Offsets:       an object's type 4; an array's descr 28; a descr's type number 16.
;;
;; The guest's `int64` package puts the addresses of these Python objects in the words at the far
;; end of the C stack, which nothing else uses. They are 0 until numpy has been imported.
;;   1024 np.ndarray         1028 np.long            1032 tuple              1036 for_caller
;;   1040 _second_attempt    1044 _refuse_index      1048 _refuse_overflow   1052 dtype_for_caller
;; While the word at 1064 is not 0, the default integer is the index type, as it is unpatched.

;; Helpers

(func $release (param $object i32)
  (if (local.get $object) (then (call $_Py_DecRef (local.get $object)))))

(func $type_number (param $array i32) (result i32)
  (i32.load offset=16 (i32.load offset=28 (local.get $array))))

;; Calls the Python function at this word with `count` of the arguments.
(func $call_hook
  (param $word i32) (param $count i32) (param $a i32) (param $b i32) (param $c i32) (result i32)
  (local $frame i32)
  (global.set $stack_pointer
    (local.tee $frame (i32.sub (global.get $stack_pointer) (i32.const 16))))
  (i32.store (local.get $frame) (local.get $a))
  (i32.store offset=4 (local.get $frame) (local.get $b))
  (i32.store offset=8 (local.get $frame) (local.get $c))
  (call $PyObject_Vectorcall
    (i32.load (local.get $word)) (local.get $frame) (local.get $count) (i32.const 0))
  (global.set $stack_pointer (i32.add (local.get $frame) (i32.const 16))))

;; Sets the exception that the Python function at this word raises.
(func $raise_from_word (param $word i32)
  (call $PyErr_Clear)
  (call $release (call $PyObject_CallNoArgs (i32.load (local.get $word)))))

;; The default integer

;; PyArray_DescrFromType, with the 32-bit integer types widened.
(func $descr_of_64_bits (param $type i32) (result i32)
  (if (i32.and
        (i32.lt_u (i32.sub (local.get $type) (i32.const 5)) (i32.const 4))
        (i32.eqz (i32.load (i32.const 1064))))
    (then  ;; Signed types have odd numbers.
      (local.set $type (i32.sub (i32.const 10) (i32.and (local.get $type) (i32.const 1))))))
  (call $PyArray_DescrFromType (local.get $type)))

;; `mask * 3` is int64. A DType class has its type number at 476, and that of bool is 0.
(func $mask_with_python_int (param $self i32) (param $other i32) (result i32)
  (local $int64 i32)
  (if (i32.load offset=476 (local.get $other)) (then (return {original})))
  (local.set $int64 (i32.load offset=4 (call $PyArray_DescrFromType (i32.const 9))))
  ;; Take a reference, unless the class is immortal.
  (if (i32.lt_u (i32.load (local.get $int64)) (i32.const 0x40000000))
    (then (i32.store (local.get $int64) (i32.add (i32.load (local.get $int64)) (i32.const 1)))))
  (local.get $int64))

;; PyLong_AsLongAndOverflow, always reporting an overflow.
(func $never_fits (param $number i32) (param $overflow i32) (result i32)
  (i32.store (local.get $overflow) (i32.const 1))
  (i32.const 0))

;; int32 and the index type

;; PyArray_TypestrConvert, with "i4" as `int`.
(func $type_of_code (param $size i32) (param $kind i32) (result i32)
  (local $type i32)
  (local.set $type (call $PyArray_TypestrConvert (local.get $size) (local.get $kind)))
  (select (i32.const 5) (local.get $type) (i32.eq (local.get $type) (i32.const 7))))

;; Passes a `long` that was asked for by name through `dtype_for_caller(name, dtype)`.
(func $named_dtype_for_caller (param $name i32) (param $align i32) (result i32)
  (local $descr i32)
  (if (i32.eqz (local.tee $descr {original})) (then (return (i32.const 0))))
  (if (i32.or
        (i32.gt_u (i32.sub (i32.load offset=16 (local.get $descr)) (i32.const 7)) (i32.const 1))
        (i32.eqz (i32.load (i32.const 1052))))
    (then (return (local.get $descr))))
  (call $call_hook (i32.const 1052) (i32.const 2) (local.get $name) (local.get $descr) (i32.const 0))
  (call $release (local.get $descr)))

;; Whether this would turn an index into an int32, under a rule stricter than "same_kind" (3).
(func $demotes_index (param $from i32) (param $to i32) (param $casting i32) (result i32)
  (i32.and
    (i32.lt_s (local.get $casting) (i32.const 3))
    (i32.and
      (i32.eq (i32.load offset=16 (local.get $from)) (i32.const 7))
      (i32.eq (i32.load offset=16 (local.get $to)) (i32.const 5)))))

;; PyArray_CanCastTypeTo and PyArray_CanCastArrayTo, for choosing a ufunc's loop.
(func $loop_takes_type (param $from i32) (param $to i32) (param $casting i32) (result i32)
  (if (call $demotes_index (local.get $from) (local.get $to) (local.get $casting))
    (then (return (i32.const 0))))
  (call $PyArray_CanCastTypeTo (local.get $from) (local.get $to) (local.get $casting)))

(func $loop_takes_array (param $array i32) (param $to i32) (param $casting i32) (result i32)
  (if (call $demotes_index
        (i32.load offset=28 (local.get $array)) (local.get $to) (local.get $casting))
    (then (return (i32.const 0))))
  (call $PyArray_CanCastArrayTo (local.get $array) (local.get $to) (local.get $casting)))

;; int64 as indices

;; PyArray_CanCastArrayTo, with int64 to the index type as "safe" (2): $cast_to_index checks it.
(func $can_cast_or_is_index (param $array i32) (param $to i32) (param $casting i32) (result i32)
  (if (i32.and
        (i32.ge_s (local.get $casting) (i32.const 2))
        (i32.and
          (i32.eq (call $type_number (local.get $array)) (i32.const 9))
          (i32.eq (i32.load offset=16 (local.get $to)) (i32.const 7))))
    (then (return (i32.const 1))))
  (call $PyArray_CanCastArrayTo (local.get $array) (local.get $to) (local.get $casting)))

;; Converts the arrays in `a[...]` to the index type at once. numpy's fast path takes no other, and
;; its slow path does not survive a cast that fails. Parameter 3 points to the parsed parts, and
;; parameter 4 to their number. A part is three words: an object, a value and a kind.
(func $with_narrowed_indices {signature}
  (local $kinds i32) (local $part i32) (local $end i32) (local $array i32) (local $failed i32)
  (if (i32.lt_s (local.tee $kinds {original}) (i32.const 0)) (then (return (i32.const -1))))
  (if (i32.eqz (i32.and (local.get $kinds) (i32.const 16))) (then (return (local.get $kinds))))
  (local.set $part (local.get 3))
  (local.set $end (i32.add (local.get 3) (i32.mul (i32.load (local.get 4)) (i32.const 12))))
  (loop $next
    (if (i32.and
          (i32.eqz (local.get $failed))
          (i32.eq (i32.load offset=8 (local.get $part)) (i32.const 16)))  ;; an array of integers
      (then
        (local.set $array (i32.load (local.get $part)))
        (if (i32.gt_s (call $type_number (local.get $array)) (i32.const 5))
          (then
            (i32.store (local.get $part)
              (call $PyArray_FromArray
                (local.get $array)
                (call $PyArray_DescrFromType (i32.const 7))
                (i32.const 0x50)))  ;; FORCECAST | ENSUREARRAY
            (call $release (local.get $array))
            (local.set $failed (i32.eqz (i32.load (local.get $part))))))))
    (br_if $next
      (i32.lt_u (local.tee $part (i32.add (local.get $part) (i32.const 12))) (local.get $end))))
  (if (i32.eqz (local.get $failed)) (then (return (local.get $kinds))))
  (loop $release_next
    (call $release (i32.load (local.tee $part (i32.sub (local.get $part) (i32.const 12)))))
    (br_if $release_next (i32.gt_u (local.get $part) (local.get 3))))
  (i32.const -1))

;; Whether this is an index array, an index scalar or a tuple.
(func $may_hold_indices (param $value i32) (result i32)
  (local $type i32)
  (local.set $type (i32.load offset=4 (local.get $value)))
  (if (call $PyType_IsSubtype (local.get $type) (i32.load (i32.const 1024)))
    (then (return (i32.eq (call $type_number (local.get $value)) (i32.const 7)))))
  (i32.or
    (i32.eq (local.get $type) (i32.load (i32.const 1028)))
    (i32.eq (local.get $type) (i32.load (i32.const 1032)))))

;; Passes the result of argsort, nonzero and the like through `for_caller`.
(func $indices_for_caller {signature}
  (local $result i32)
  (if (i32.eqz (local.tee $result {original})) (then (return (i32.const 0))))
  (if (i32.eqz (call $may_hold_indices (local.get $result))) (then (return (local.get $result))))
  (call $PyObject_CallOneArg (i32.load (i32.const 1036)) (local.get $result))
  (call $release (local.get $result)))

;; Arithmetic on indices

;; If a ufunc fails, calls `_second_attempt(ufunc, error, is_outer)(*arguments, **keywords)`.
(func $ufunc_with_second_attempt
  (param $ufunc i32) (param $arguments i32) (param $count i32) (param $keywords i32)
  (param $is_outer i32) (result i32)
  (local $result i32) (local $error i32) (local $attempt i32)
  (local.set $result {original})
  (if (i32.or (local.get $result) (i32.eqz (i32.load (i32.const 1040))))
    (then (return (local.get $result))))
  (local.set $attempt
    (call $call_hook (i32.const 1040) (i32.const 3)
      (local.get $ufunc)
      (local.tee $error (call $PyErr_GetRaisedException))
      (call $PyLong_FromLong (local.get $is_outer))))  ;; immortal, so it need not be released
  (call $release (local.get $error))
  (if (i32.eqz (local.get $attempt)) (then (return (i32.const 0))))
  (call $PyObject_Vectorcall
    (local.get $attempt) (local.get $arguments) (local.get $count) (local.get $keywords))
  (call $release (local.get $attempt)))

;; A ufunc's inner loop, `out = a (operation) b`, which raises at the first overflow.
(func $checked_loop (param $data i32) (param $sizes i32) (param $steps i32) (param $unused i32)
  (local $left i32) (local $a i32) (local $b i32) (local $out i32) (local $value i64)
  (local $a_step i32) (local $b_step i32) (local $out_step i32)
  (local.set $left (i32.load (local.get $sizes)))
  (local.set $a (i32.load (local.get $data)))
  (local.set $b (i32.load offset=4 (local.get $data)))
  (local.set $out (i32.load offset=8 (local.get $data)))
  (local.set $a_step (i32.load (local.get $steps)))
  (local.set $b_step (i32.load offset=4 (local.get $steps)))
  (local.set $out_step (i32.load offset=8 (local.get $steps)))
  (if (i32.eqz (local.get $left)) (then (return)))
  (loop $next
    (local.set $value ({operation} (i64.load32_s (local.get $a)) (i64.load32_s (local.get $b))))
    (if (i64.ne (local.get $value) (i64.extend32_s (local.get $value)))
      (then (call $raise_from_word (i32.const 1048)) (return)))
    (i64.store32 (local.get $out) (local.get $value))
    (local.set $a (i32.add (local.get $a) (local.get $a_step)))
    (local.set $b (i32.add (local.get $b) (local.get $b_step)))
    (local.set $out (i32.add (local.get $out) (local.get $out_step)))
    (br_if $next (local.tee $left (i32.sub (local.get $left) (i32.const 1))))))

;; The same for `ufunc.at`: `array[index] (operation)= b`. The fourth step is the array's length.
(func $checked_indexed_loop
  (param $context i32) (param $data i32) (param $sizes i32) (param $steps i32) (param $unused i32)
  (result i32)
  (local $left i32) (local $indices i32) (local $b i32) (local $index i32) (local $at i32)
  (local $value i64)
  (local.set $left (i32.load (local.get $sizes)))
  (local.set $indices (i32.load offset=4 (local.get $data)))
  (local.set $b (i32.load offset=8 (local.get $data)))
  (if (i32.eqz (local.get $left)) (then (return (i32.const 0))))
  (loop $next
    (if (i32.lt_s (local.tee $index (i32.load (local.get $indices))) (i32.const 0))
      (then (local.set $index (i32.add (local.get $index) (i32.load offset=12 (local.get $steps))))))
    (local.set $at
      (i32.add
        (i32.load (local.get $data)) (i32.mul (local.get $index) (i32.load (local.get $steps)))))
    (local.set $value ({operation} (i64.load32_s (local.get $at)) (i64.load32_s (local.get $b))))
    (if (i64.ne (local.get $value) (i64.extend32_s (local.get $value)))
      (then (call $raise_from_word (i32.const 1048)) (return (i32.const -1))))
    (i64.store32 (local.get $at) (local.get $value))
    (local.set $indices (i32.add (local.get $indices) (i32.load offset=4 (local.get $steps))))
    (local.set $b (i32.add (local.get $b) (i32.load offset=8 (local.get $steps))))
    (br_if $next (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
  (i32.const 0))

;; An inner loop that leaves all of its work to the second attempt.
(func $refusing_loop {signature}
  (call $raise_from_word (i32.const 1048)))

;; PyUFunc_GiveFloatingpointErrors, failing instead of warning of a scalar's overflow.
(func $fail_silently (param $name i32) (param $errors i32) (result i32)
  (i32.const -1))

;; If an index scalar's operator fails, the generic one, which calls the ufunc, takes over.
(func $scalar_with_second_attempt (param $a i32) (param $b i32) (result i32)
  (local $result i32)
  (if (local.tee $result {original}) (then (return (local.get $result))))
  (call $PyErr_Clear)
  (call ${generic} (local.get $a) (local.get $b)))

;; An int32 scalar's operator would take an index scalar for another int32.
(func $int32_scalar_with_index (param $a i32) (param $b i32) (result i32)
  (if (i32.eq (i32.load offset=4 (local.get $b)) (i32.load (i32.const 1028)))
    (then (return (call ${generic} (local.get $a) (local.get $b)))))
  {original})

;; These two operators never notice an overflow, so the generic ones replace them.
(func $scalar_power {signature}
  (call $gentype_power (local.get 0) (local.get 1) (local.get 2)))

(func $scalar_shift {signature}
  (call $gentype_lshift (local.get 0) (local.get 1)))

;; PyArray_DTypeFromObject, where it chooses the type that np.dot and the like compute in.
(func $dtype_for_products (param $object i32) (param $depth i32) (param $found i32) (result i32)
  (local $descr i32)
  (if (call $PyArray_DTypeFromObject (local.get $object) (local.get $depth) (local.get $found))
    (then (return (i32.const -1))))
  (if (local.tee $descr (i32.load (local.get $found)))
    (then
      (if (i32.eq (i32.load offset=16 (local.get $descr)) (i32.const 7))
        (then
          (i32.store (local.get $found) (call $PyArray_DescrFromType (i32.const 9)))
          (call $release (local.get $descr))))))
  (i32.const 0))

;; PyArray_ObjectType, which does the same for SciPy's convolutions.
(func $type_for_products (param $object i32) (param $least_type i32) (result i32)
  (local $type i32)
  (local.set $type {original})
  (select (i32.const 9) (local.get $type) (i32.eq (local.get $type) (i32.const 7))))

;; Casts

;; An integer that the index type cannot hold raises. The lowest bit at offset 16 of the context
;; turns on numpy's own check, that of `casting="same_value"`.
(func $cast_to_index
  (param $context i32) (param $data i32) (param $sizes i32) (param $steps i32) (param $unused i32)
  (result i32)
  (local $flags i32) (local $status i32)
  (local.set $flags (i32.load8_u offset=16 (local.get $context)))
  (i32.store8 offset=16 (local.get $context) (i32.or (local.get $flags) (i32.const 1)))
  (local.set $status {original})
  (i32.store8 offset=16 (local.get $context) (local.get $flags))
  (if (local.get $status) (then (call $raise_from_word (i32.const 1044))))
  (local.get $status))

;; WebAssembly has no flag for a float that fits no integer, so this sets numpy's, which then warns.
;; A float that would fit a desktop's index type, but not ours, raises.
(func $cast_from_float
  (param $context i32) (param $data i32) (param $sizes i32) (param $steps i32) (param $unused i32)
  (result i32)
  (local $left i32) (local $at i32) (local $step i32) (local $value f64)
  (local.set $at (i32.load (local.get $data)))
  (local.set $step (i32.load (local.get $steps)))
  (if (local.tee $left (i32.load (local.get $sizes)))
    (then
      (loop $next
        (local.set $value {value})
        (if (i32.eqz
              (i32.and  ;; Both are false for NaN.
                (f64.ge (local.get $value) (f64.const {low}))
                (f64.lt (local.get $value) (f64.const {high}))))
          (then
            (if (i32.and
                  (i32.const {is_index}) (f64.lt (f64.abs (local.get $value)) (f64.const 0x1p63)))
              (then (call $raise_from_word (i32.const 1044)) (return (i32.const -1))))
            (call $npy_set_floatstatus_invalid)))
        (local.set $at (i32.add (local.get $at) (local.get $step)))
        (br_if $next (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))))
  {original})
