use crate::ir::{
    BinaryOp, Builder, Call, Function, Handle, Kernel, Memory, MemoryInfo, Operation, Scalar,
    Space, Statement, Value, verify,
};

fn memory(builder: &mut Builder, space: Space) -> Memory {
    builder.kernel.memories.push(MemoryInfo {
        name: "a \"name\"".to_owned(),
        space,
        element: Some(Scalar::U32),
    })
}

fn kernel(fill: impl FnOnce(&mut Builder)) -> Kernel {
    let mut builder = Builder::new(Kernel::default());
    fill(&mut builder);
    builder.finish()
}

#[track_caller]
fn assert_breaks(rule: &str, fill: impl FnOnce(&mut Builder)) {
    let error = verify(&kernel(fill)).expect_err("the kernel is invalid");
    assert!(error.rule.contains(rule), "{error}");
}

#[test]
fn a_valid_kernel_passes_and_prints() {
    let kernel = kernel(|builder| {
        builder.kernel.name = "squares".to_owned();
        let out = memory(builder, Space::Global { writable: true });
        let (start, end) = (
            builder.number(Scalar::U32, 0),
            builder.parameter(Scalar::U32),
        );
        builder.for_range(start, end, |builder, index| {
            let square = builder.binary(BinaryOp::Mul, index, index);
            builder.store(out, index, square);
        });
    });
    assert_eq!(verify(&kernel), Ok(()));
    let expected = r#"kernel squares(p0: u32) standard {
  m0: global mut u32 "a \"name\""
  l0: for i0 in 0u32..p0 {
    v3: u32 = mul i0, i0
    m0[i0] = v3
  }
}
"#;
    assert_eq!(kernel.to_string(), expected);
}

#[test]
fn types_must_agree() {
    assert_breaks("result's type", |builder| {
        let (left, right) = (
            builder.parameter(Scalar::U32),
            builder.parameter(Scalar::I32),
        );
        builder.binary(BinaryOp::Add, left, right);
    });
    assert_breaks("does not apply", |builder| {
        let half = builder.parameter(Scalar::F16);
        builder.binary(BinaryOp::Add, half, half);
    });
    assert_breaks("f32 alone", |builder| {
        let half = builder.parameter(Scalar::F16);
        builder.cast(half, Scalar::F64);
    });
    assert_breaks("one bool", |builder| {
        let number = builder.parameter(Scalar::U8);
        builder.if_then(number, |_| {});
    });
}

#[test]
fn names_end_with_their_block() {
    assert_breaks("not visible", |builder| {
        let (mut value, yes) = (builder.parameter(Scalar::U32), builder.boolean(true));
        builder.if_then(yes, |builder| value = builder.cast(value, Scalar::U8));
        builder.variable(value);
    });
    assert_breaks("must enclose", |builder| {
        let end = builder.parameter(Scalar::U32);
        let range = builder.empty_loop(end, end);
        builder.variable(range.index);
    });
    assert_breaks("not declared", |builder| {
        let variable = builder.kernel.variables.push(Scalar::U8.into());
        builder.compute(Scalar::U8, Operation::Get(variable));
    });
}

#[test]
fn jumps_must_have_a_target_and_end_their_block() {
    let scope = |builder: &mut Builder, body: fn(_) -> _| {
        let label = builder.label();
        let body = body(label);
        builder.push(Statement::Scope { label, body });
    };
    assert_breaks("end its block", |builder| {
        scope(builder, |label| {
            vec![Statement::Break(label), Statement::Barrier]
        });
    });
    assert_breaks("only a loop", |builder| {
        scope(builder, |label| vec![Statement::Continue(label)]);
    });
    assert_breaks("already open", |builder| {
        scope(builder, |label| {
            vec![Statement::Loop {
                label,
                body: vec![],
            }]
        });
    });
}

#[test]
fn memory_is_used_as_it_is_declared() {
    let cases = [
        ("read-only", Space::Global { writable: false }, Scalar::U32),
        ("not reserved", Space::Private { bytes: 4 }, Scalar::U32),
        ("element type", Space::Local { bytes: 4 }, Scalar::I32),
    ];
    for (rule, space, scalar) in cases {
        assert_breaks(rule, |builder| {
            let (memory, zero) = (memory(builder, space), builder.number(scalar, 0));
            builder.store(memory, zero, zero);
        });
    }
}

/// Calls a function of one `U32`, whose body `fill` writes given the kernel's parameter and buffer.
fn call(builder: &mut Builder, argument: Scalar, fill: fn(&mut Builder, Value, Memory)) {
    let (outer, buffer) = (
        builder.parameter(argument),
        memory(builder, Space::Global { writable: true }),
    );
    let own = builder.kernel.variables.push(Scalar::U32.into());
    let function = Function {
        parameters: vec![own],
        results: vec![own],
        memories: Vec::new(),
        body: builder.block(|builder| fill(builder, outer, buffer)),
    };
    let zero = builder.number(Scalar::U32, 0);
    let call = Call {
        function: builder.kernel.functions.push(function),
        arguments: vec![outer],
        results: vec![builder.variable(zero)],
    };
    builder.push(Statement::Call(call));
}

#[test]
fn a_function_sees_only_what_it_is_given() {
    let valid = kernel(|builder| call(builder, Scalar::U32, |_, _, _| {}));
    assert_eq!(verify(&valid), Ok(()));
    let text = valid.to_string();
    assert!(
        text.contains("fn f0(var x0: u32) -> (var x0: u32) uses() {"),
        "{text}"
    );
    assert!(text.contains("(x1) = call f0(p0)"), "{text}");
    assert_breaks("function's types", |builder| {
        call(builder, Scalar::I32, |_, _, _| {})
    });
    assert_breaks("kernel's parameters", |builder| {
        call(builder, Scalar::U32, |builder, outer, _| {
            _ = builder.variable(outer)
        });
    });
    assert_breaks("doesn't list the memory", |builder| {
        call(builder, Scalar::U32, |builder, _, buffer| {
            let zero = builder.number(Scalar::U32, 0);
            builder.store(buffer, zero, zero);
        });
    });
    assert_breaks("earlier function", |builder| {
        call(builder, Scalar::U32, |_, _, _| {});
        let call = Call {
            function: Handle::from_index(0),
            arguments: Vec::new(),
            results: Vec::new(),
        };
        let function = &mut builder.kernel.functions[call.function];
        function.body.push(Statement::Call(call));
    });
}
