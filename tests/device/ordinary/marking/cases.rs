//! Names that break Rust's conventions.

#![allow(non_snake_case, non_upper_case_globals, non_camel_case_types)]

use omp_offload::prelude::*;

const gravity: i64 = 10;
const kB: i64 = 3;

mod constants {
    pub const hbar: i64 = 7;
    pub static table: [i64; 3] = [5, 6, 7];
}

#[derive(Clone, Copy, Debug, DeviceCopy)]
struct metres(i64);

#[derive(Clone, Copy, Debug, DeviceCopy)]
enum phase {
    solid,
    liquid(i64),
}

#[declare_target]
impl metres {
    fn of(count: i64) -> metres {
        metres(count)
    }

    fn L2(self) -> i64 {
        self.0 * self.0
    }

    fn Origin() -> Self {
        Self(1)
    }
}

#[declare_target]
fn W(r: i64, H: i64) -> i64 {
    let Q = (H - r).max(0);
    Q * Q
}

#[declare_target]
fn Twice(x: i64) -> i64 {
    x * 2
}

agree! {
    fn functions_and_variables(N in -20..20_i64) {
        let (Re, A) = (N * 2, [N, 1, 2]);
        (W(Re, 9), A.map(Twice), metres::Origin().L2(), metres::L2(metres::of(Re)))
    }

    fn constants_and_types(n in -20..20_i64) {
        let state = if n < 0 { phase::solid } else { phase::liquid(n) };
        let depth = match state {
            phase::solid => gravity,
            phase::liquid(own) => W(own, gravity) + constants::hbar,
        };
        let kind = match n {
            gravity => 1,
            kB => 2,
            _ => constants::table[n.rem_euclid(3) as usize],
        };
        (state, metres(depth), kind, n.max(constants::hbar))
    }
}

#[declare_target]
fn pressure(state: Option<i64>) -> i64 {
    match state {
        Some(P) if P > gravity => P * 2,
        Some(P0) => P0,
        None => 0,
    }
}

#[test]
#[offload]
fn capitals_are_captured_and_bound() {
    let (A, N) = (Vec::from_iter(0..100_i64), 100);
    let mut B = vec![0; N];
    #[target(teams, distribute, parallel_for)]
    for I in 0..N {
        B[I] = pressure(A.get(I + 1).copied());
    }
    assert_eq!(
        B,
        Vec::from_iter((0..N).map(|i| pressure(A.get(i + 1).copied())))
    );
}
