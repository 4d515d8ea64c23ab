//! Functions and closures that reach a region as values.

use omp_offload::prelude::*;

use crate::data_support::assert_refused_on_device;

#[offload]
fn tabulate<F>(length: usize, f: F) -> Vec<i64>
where
    F: Fn(i64) -> i64 + Sync,
{
    let mut out = vec![0; length];
    #[target(teams, distribute, parallel_for)]
    for i in 0..length {
        out[i] = f(i as i64);
    }
    out
}

#[declare_target]
fn twice(f: impl Fn(f64) -> f64, x: f64) -> f64 {
    f(f(x))
}

#[offload]
fn integrate(f: &(impl Fn(f64) -> f64 + Sync)) -> f64 {
    let mut sum = 0.0;
    #[target(teams, distribute, parallel_for, reduction(+ = sum))]
    for i in 0..64 {
        sum += twice(f, f64::from(i)) + [1.0, 2.0].into_iter().map(f).sum::<f64>();
    }
    sum
}

#[offload]
fn apply(values: &[i32], step: fn(&i32) -> i32) -> Vec<i32> {
    let mut out = vec![0; values.len()];
    #[target(teams, distribute, parallel_for)]
    for i in 0..values.len() {
        out[i] = step(&values[i]);
    }
    out
}

fn expected(f: impl Fn(i64) -> i64) -> Vec<i64> {
    (0..50).map(f).collect()
}

#[test]
#[offload]
fn a_closure_brings_what_it_captures_at_each_call() {
    let table = Vec::from_iter((0..500).map(|own| own * own));
    for (scale, pair) in [(3, (1, 2u8)), (-7, (5, 9))] {
        #[declare_target]
        let f = |x: i64| scale * table[x as usize * 10] + pair.0 - i64::from(pair.1);
        assert_eq!(tabulate(50, f), expected(f));
        assert_eq!(tabulate(50, &f), expected(f));
    }
}

#[test]
#[offload]
fn a_closure_is_declared_where_it_is_passed() {
    let shift = 20;
    let found = tabulate(
        50,
        #[declare_target]
        |x| (x - shift).abs(),
    );
    assert_eq!(found, expected(|x| (x - 20).abs()));
    assert_eq!(
        tabulate(
            50,
            #[declare_target]
            |_| 4
        ),
        [4; 50]
    );
    assert_eq!(
        integrate(
            &#[declare_target]
            |x: f64| x + 0.5
        ),
        2016.0 + 64.0 * 5.0
    );
}

#[offload]
fn lookup(table: Vec<i64>, inner: impl Fn(i64) -> i64 + Sync) -> impl Fn(i64) -> i64 + Sync {
    #[declare_target]
    move |x| table[x as usize % table.len()] + inner(x)
}

#[declare_target]
fn cube(x: i64) -> i64 {
    x * x * x
}

#[test]
#[offload]
fn closures_own_data_and_call_others() {
    let f = lookup(vec![5, 6, 7], cube);
    assert_eq!(tabulate(50, &f), expected(|x| 5 + x % 3 + x * x * x));

    let offset = 11;
    let inner = |x: i64| x + offset;
    #[declare_target]
    let outer = |x: i64| inner(inner(x)) * 2;
    assert_eq!(tabulate(50, outer), expected(|x| 2 * x + 44));
}

#[test]
#[offload]
fn a_closure_serves_a_region_beside_it_and_another() {
    let scale = 4;
    #[declare_target]
    let f = move |x: i64| x * scale;
    let mut own = vec![0; 50];
    #[target(teams, distribute, parallel_for)]
    for i in 0..50 {
        own[i] = f(i as i64);
    }
    assert_eq!(own, tabulate(50, f));
    assert_eq!(own, expected(|x| 4 * x));
}

#[declare_target]
fn double(x: &i32) -> i32 {
    2 * x
}

struct Steps;

#[declare_target]
impl Steps {
    fn negate(x: &i32) -> i32 {
        -x
    }
}

#[test]
#[offload]
fn a_pointer_is_to_a_function_a_method_or_a_closure() {
    assert_eq!(apply(&[1, 2], double), [2, 4]);
    assert_eq!(apply(&[1, 2], Steps::negate), [-1, -2]);
    assert_eq!(
        apply(
            &[1, 2],
            #[declare_target]
            |x: &i32| x + 10
        ),
        [11, 12]
    );
    assert_eq!(integrate(&f64::abs), 2016.0 + 64.0 * 3.0);
}

#[declare_target]
fn relu(x: f32) -> f32 {
    x.max(0.0)
}

#[declare_target]
fn halve(x: f32) -> f32 {
    x / 2.0
}

#[declare_target]
struct Layer {
    bias: f32,
    activation: fn(f32) -> f32,
}

#[test]
#[offload]
fn data_holds_pointers() {
    let layers = [
        (-3.0, relu as fn(f32) -> f32),
        (1.0, halve),
        (-2.0, relu),
        (0.0, halve),
    ];
    let layers = Vec::from(layers.map(|(bias, activation)| Layer { bias, activation }));
    let run = |x: f32| {
        layers
            .iter()
            .fold(x, |x, own| (own.activation)(x + own.bias))
    };
    let mut out = vec![0.0; 20];
    #[target(teams, distribute, parallel_for)]
    for i in 0..20 {
        out[i] = run(i as f32);
    }
    assert_eq!(out, Vec::from_iter((0..20).map(|i| run(i as f32))));
}

#[declare_target]
struct Euler<F> {
    slope: F,
    step: f64,
}

#[declare_target]
impl<F: Fn(f64) -> f64> Euler<F> {
    fn advance(&self, y: f64) -> f64 {
        y + self.step * (self.slope)(y)
    }
}

#[test]
#[offload]
fn a_struct_is_generic_over_a_closure() {
    let rate = -2.0;
    let slope = #[declare_target]
    |y: f64| rate * y;
    let (solver, mut out) = (Euler { slope, step: 0.25 }, vec![0.0; 9]);
    #[target(teams, distribute, parallel_for)]
    for i in 0..9 {
        out[i] = solver.advance(solver.advance(i as f64));
    }
    assert_eq!(out, Vec::from_iter((0..9).map(|i| f64::from(i) / 4.0)));
}

const STEPS: [fn(f32) -> f32; 2] = [relu, halve];

agree! {
    fn device_code_chooses_among_functions(n in -3..4i32) {
        let chosen: fn(f32) -> f32 = if n % 2 == 0 { relu } else { halve };
        (chosen(n as f32), STEPS[n.rem_euclid(2) as usize](n as f32))
    }
}

#[test]
fn code_that_a_device_lacks_is_named() {
    assert_refused_on_device(
        &["{{closure}}", "put `#[declare_target]` on the closure"],
        || {
            assert_eq!(tabulate(3, |x| x + 1), [1, 2, 3]);
        },
    );
    assert_refused_on_device(&["i32) -> i32`", "pass a function of your own"], || {
        assert_eq!(apply(&[4], |x| x.count_ones() as i32), [1]);
    });
    assert_refused_on_device(&["dyn ", "take an `impl Fn`"], || {
        let boxed: Box<dyn Fn(i64) -> i64 + Sync> = Box::new(cube);
        assert_eq!(tabulate(3, boxed), [0, 1, 8]);
    });
}
