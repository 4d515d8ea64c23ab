//! The forms of `#[target]`, its clauses, and what a region can capture.

use std::cell::Cell;
use std::rc::Rc;

use omp_offload::prelude::*;

#[test]
#[offload]
fn a_block_runs_once_on_the_device() {
    let (mut runs, mut on_host, mut devices) = (0, true, usize::MAX);
    #[target]
    {
        runs += 1;
        on_host = omp_is_initial_device();
        devices = omp_get_num_devices();
    }
    assert_eq!(
        (runs, on_host, devices),
        (1, omp_get_num_devices() == 0, omp_get_num_devices())
    );
}

#[test]
#[offload]
fn clauses_can_keep_a_region_on_the_host() {
    let has_device = omp_get_num_devices() > 0;
    for (wanted, number) in [(true, 0), (false, 0), (true, omp_get_num_devices())] {
        let on_host = #[target(if(wanted), device(number))]
        {
            omp_is_initial_device()
        };
        assert_eq!(on_host, !(has_device && wanted && number == 0));
    }
    let mut on_host = [false; 2];
    #[omp(parallel_for)]
    for i in 0..2 {
        on_host[i] = omp_is_initial_device();
    }
    assert_eq!(on_host, [true; 2]);
}

#[target(teams, distribute, parallel_for, num_teams(3), thread_limit(1 << 20))]
fn scale(values: &mut Vec<f64>, factor: f64) -> usize {
    values.push(1.0);
    let offset = String::from("host code").len() as f64;
    for i in 0..values.len() {
        values[i] = values[i] * factor + offset;
    }
    values.len()
}

#[target(map(to = values))]
fn first_negative(values: &[i32]) -> Option<usize> {
    for (position, value) in values.iter().enumerate() {
        if *value < 0 {
            return Some(position);
        }
    }
    None
}

#[test]
fn a_function_offloads_its_loop_or_its_body() {
    let mut values = vec![2.0; 5000];
    assert_eq!(scale(&mut values, 0.5), 5001);
    assert!(values[..5000] == [10.0; 5000] && values[5000] == 9.5);
    assert_eq!(
        (first_negative(&[3, -1, -2]), first_negative(&[])),
        (Some(1), None)
    );

    let mut values = [-5.0, 0.5, 5.0];
    omp_test_crate::clamp_all(&mut values, omp_test_crate::Interval::new(0.0, 1.0));
    assert_eq!(values, [0.0, 0.5, 1.0]);
}

#[test]
#[offload]
fn a_closure_is_the_loops_body() {
    let (mut squares, mut halves) = (vec![0; 6], [8_u8; 3]);
    (1..6).for_each(
        #[target(teams, distribute, parallel_for)]
        |i: usize| {
            if i == 3 {
                return;
            }
            squares[i] = i * i;
        },
    );
    halves.iter_mut().enumerate().for_each(
        #[target(teams, loop)]
        |(i, half)| *half >>= i,
    );
    assert_eq!((squares, halves), (vec![0, 1, 4, 0, 16, 25], [8, 4, 2]));
}

#[test]
#[offload]
fn a_block_can_hold_loops_with_directives() {
    let (mut first, mut second, mut scale) = (vec![0; 300], vec![0; 300], 2);
    #[target(teams)]
    {
        #[omp(distribute, parallel_for)]
        for i in 0..300 {
            first[i] = i;
        }
    }
    #[target]
    {
        scale += 1;
        #[omp(parallel_for)]
        for i in 0..300 {
            first[i] *= scale;
        }
        #[omp(parallel_for)]
        for i in 0..300 {
            second[i] = first[299 - i];
        }
    }
    assert!(
        second
            .iter()
            .rev()
            .enumerate()
            .all(|(i, value)| *value == 3 * i)
    );
}

struct Grid {
    width: usize,
    cells: Box<[f32]>,
}

/// It is neither `Sync` nor `Copy`, and only its fields are captured.
struct Solver {
    grid: Grid,
    next: Vec<f32>,
    steps: Rc<Cell<u32>>,
}

#[offload]
impl Solver {
    fn height(&self) -> usize {
        self.steps.set(self.steps.get() + 1);
        self.next.len() / self.grid.width
    }

    fn smooth(&mut self) {
        #[target(teams, distribute, parallel_for, collapse(2), map(to = self.grid))]
        for row in 1..self.height() - 1 {
            for column in 0..self.grid.width {
                let at = row * self.grid.width + column;
                self.next[at] = (self.grid.cells[at - self.grid.width]
                    + self.grid.cells[at + self.grid.width])
                    / 2.0;
            }
        }
    }

    #[target(teams, distribute, parallel_for, reduction(max: largest))]
    fn largest(&self) -> f32 {
        let mut largest = f32::MIN;
        for &value in &self.next {
            largest = largest.max(value);
        }
        largest
    }
}

#[test]
fn methods_capture_field_paths() {
    let cells = Box::from_iter((0..600 * 500).map(|at| (at / 500) as f32));
    let mut solver = Solver {
        grid: Grid { width: 500, cells },
        next: vec![-1.0; 600 * 500],
        steps: Rc::default(),
    };
    solver.smooth();
    assert!(
        solver.next[..500] == [-1.0; 500]
            && solver.next[500..599 * 500] == solver.grid.cells[500..599 * 500]
    );
    assert_eq!((solver.largest(), solver.steps.get()), (598.0, 1));
}

#[offload]
mod in_a_module {
    use omp_offload::prelude::*;

    #[test]
    #[allow(non_snake_case)]
    fn variables_may_have_any_name() {
        let (N, A, r#type, größe) = (3, vec![1, 2, 3], 10, 100);
        let mut int = [0; 3];
        #[target(teams, distribute, parallel_for, map(to = A))]
        for kernel in 0..N {
            int[kernel] = A[kernel] + r#type + größe;
        }
        assert_eq!(int, [111, 112, 113]);
    }
}

#[test]
#[offload]
fn reductions_take_every_operator() {
    let values = Vec::from_iter((0..300_000_u32).map(|i| i.wrapping_mul(2_654_435_761) | 0x100));
    let (mut sum, mut product, mut and, mut or, mut xor) = (7_u64, 3.0_f64, !0, 0, 5);
    let (mut all, mut any, mut least, mut most) = (true, false, f32::NAN, i32::MIN);
    #[target(
        teams, distribute, parallel_for,
        reduction(+: sum), reduction(*: product), reduction(&: and), reduction(|: or), reduction(^: xor),
        reduction(&&: all), reduction(||: any), reduction(min: least), reduction(max = most)
    )]
    for (i, &value) in values.iter().enumerate() {
        sum += u64::from(value);
        product *= if i % 100_000 == 0 { 2.0 } else { 1.0 };
        and &= value;
        or |= value & 0xFF0;
        xor ^= value;
        all = all && value > 0;
        any = any || i == 299_999;
        least = least.min(if i % 2 == 0 { f32::NAN } else { i as f32 });
        most = most.max(value as i32);
    }
    assert_eq!(sum, 7 + values.iter().copied().map(u64::from).sum::<u64>());
    assert_eq!(
        (product, and, or, xor),
        (
            24.0,
            0x100,
            0xFF0,
            values.iter().fold(5, |xor, value| xor ^ value)
        )
    );
    assert_eq!(
        (all, any, least, Some(most)),
        (
            true,
            true,
            1.0,
            values.iter().map(|&value| value as i32).max()
        )
    );
}

#[test]
#[offload]
fn a_float_reduction_gives_the_same_bits_on_every_run() {
    let values = Vec::from_iter((1..500_000).map(|i| 1.0 / i as f32));
    let sums = [(); 4].map(|()| {
        let mut sum = 0.0;
        #[target(teams, distribute, parallel_for, reduction(+: sum))]
        for value in &values {
            sum += value;
        }
        sum
    });
    assert!(
        sums == [sums[0]; 4] && (sums[0] - 13.6996).abs() < 0.02,
        "{sums:?}"
    );
}

#[test]
#[offload]
fn the_host_shares_a_large_loop_among_its_threads() {
    // Each task of a float sum rounds by itself, so 1 + 2^-24 + .. shows whether there were several.
    let mut sum = 1.0_f32;
    #[omp(parallel_for, reduction(+: sum))]
    for _ in 0..1 << 20 {
        sum += f32::EPSILON / 4.0;
    }
    assert_eq!(
        sum > 1.0,
        std::thread::available_parallelism().unwrap().get() > 1
    );
}
