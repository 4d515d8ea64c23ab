//! Regions that hold values of generic types, whose bounds are only the user's own and `std`'s.

use std::collections::HashMap;
use std::fmt::Debug;
use std::iter::Sum;
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};
use std::path::{Path, PathBuf};

use num_traits::Float;
use omp_offload::prelude::*;
use rayon::prelude::*;

#[declare_target]
trait Potential: Sync {
    fn at(&self, x: f32) -> f32;
}

#[derive(Clone, Copy, DeviceCopy)]
struct Well(f32);

#[declare_target]
impl Potential for Well {
    fn at(&self, x: f32) -> f32 {
        self.0 * x
    }
}

#[declare_target]
struct Tabulated(Vec<f32>);

#[declare_target]
impl Potential for Tabulated {
    fn at(&self, x: f32) -> f32 {
        self.0[x as usize]
    }
}

#[declare_target]
impl Potential for Vec<Box<dyn Potential>> {
    fn at(&self, x: f32) -> f32 {
        self.iter().map(|own| own.at(x)).sum()
    }
}

#[offload]
fn total<P: Potential + ?Sized>(potential: &P, x: &[f32]) -> f32 {
    let mut sum = 0.0;
    #[target(teams, distribute, parallel_for, reduction(+: sum))]
    for i in 0..x.len() {
        sum += potential.at(x[i]);
    }
    sum
}

#[test]
fn a_parameter_with_the_users_trait_may_be_any_kind_of_value() {
    let (x, table) = ([1.0, 2.0], vec![1.0, 10.0, 100.0]);
    assert_eq!(total(&Well(2.0), &x), 6.0);
    assert_eq!(total(&Tabulated(table.clone()), &x), 110.0);
    assert_eq!(total(&Well(3.0) as &dyn Potential, &x), 9.0);
    let all: Vec<Box<dyn Potential>> = vec![Box::new(Well(2.0)), Box::new(Tabulated(table))];
    assert_eq!(total(&all, &x), 116.0);
}

#[declare_target]
trait Field: Potential {
    fn floor(&self) -> f32 {
        0.25
    }
}

#[declare_target]
impl Field for Well {}

#[declare_target]
fn raised<F: Field + ?Sized>(field: &F, x: f32) -> f32 {
    field.at(x) + field.floor()
}

#[offload]
fn heights<F: Field + ?Sized>(fields: &[Box<F>]) -> f32 {
    fields
        .iter()
        .map(
            #[target(teams, distribute, parallel_for)]
            |own| raised(&**own, 1.0) + own.floor(),
        )
        .sum()
}

#[test]
fn a_parameter_with_no_size_may_be_an_object_or_not() {
    assert_eq!(heights(&[Box::new(Well(1.0)), Box::new(Well(2.0))]), 4.0);
    assert_eq!(heights::<dyn Field>(&[Box::new(Well(3.0))]), 3.5);
}

#[declare_target]
fn force(potential: &impl Potential, x: f32) -> f32 {
    potential.at(x) - potential.at(x + 1.0)
}

#[offload]
fn forces(potential: &impl Potential, count: usize) -> Vec<f32> {
    (0..count)
        .into_par_iter()
        .map(
            #[target(teams, distribute, parallel_for)]
            |i| force(potential, i as f32),
        )
        .collect()
}

#[target(teams, distribute, parallel_for)]
fn each_at<P: Potential>(all: &[P], x: f32, out: &mut [f32]) {
    for (own, out) in all.iter().zip(out.iter_mut()) {
        *out = own.at(x);
    }
}

/// It has no region of its own, and no device has its label.
#[offload]
fn labelled<P: Potential, L: Debug>(label: L, potential: P) -> String {
    let sum = total(&potential, &[1.0]) + forces(&potential, 1)[0];
    format!("{label:?} {sum}")
}

fn with_a_written_bound<P: Potential + DeviceValue>(potential: &P) -> f32 {
    total(potential, &[2.0])
}

#[test]
fn unnamed_types_slices_and_generic_callers() {
    let table = || Tabulated(vec![1.0, 10.0, 100.0]);
    assert_eq!(forces(&table(), 2), [-9.0, -90.0]);
    let mut out = [0.0; 2];
    each_at(&[table(), Tabulated(vec![0.0, 7.0])], 1.0, &mut out);
    assert_eq!(out, [10.0, 7.0]);
    assert_eq!(labelled(PathBuf::from("a"), table()), "\"a\" 1");
    assert_eq!(with_a_written_bound(&table()), 100.0);
}

/// It has no attribute, since regions name only its fields.
struct Simulation<P, L> {
    potential: P,
    log: L,
    x: Vec<f32>,
}

#[offload]
impl<P: Potential, L: Extend<(usize, f32)>> Simulation<P, L> {
    fn step(&mut self) {
        let Self { potential, x, .. } = self;
        #[target(teams, distribute, parallel_for)]
        for x in x.iter_mut() {
            *x += potential.at(*x);
        }
    }

    fn run(&mut self, steps: usize) {
        for step in 0..steps {
            self.step();
            self.log.extend([(step, self.x[0])]);
        }
    }
}

#[test]
fn a_generic_struct_gets_bounds_only_for_the_fields_that_regions_name() {
    let (potential, log) = (Well(1.0), HashMap::new());
    let x = vec![1.0, 3.0];
    let mut own = Simulation { potential, log, x };
    own.run(2);
    assert_eq!((own.x, own.log[&0]), (vec![4.0, 12.0], 2.0));
}

trait Unit: Copy + Send + Sync + 'static {
    const SCALE: f32;
}

#[derive(Clone, Copy)]
struct Kilo;

impl Unit for Kilo {
    const SCALE: f32 = 1000.0;
}

#[derive(Clone, Copy, DeviceCopy)]
struct Length<U>(f32, PhantomData<U>);

#[offload]
fn on_the_host<U: Unit, N: AsRef<Path>, L>(
    lengths: &[Length<U>],
    name: N,
    labels: &[L],
    offsets: impl AsRef<[f32]>,
) -> Vec<f32> {
    let (letters, offsets) = (name.as_ref().as_os_str().len(), offsets.as_ref());
    let mut out = vec![0.0; labels.len()];
    #[target(teams, distribute, parallel_for)]
    for i in 0..labels.len() {
        out[i] = lengths[i].0 * U::SCALE + offsets[i] + letters as f32;
    }
    out
}

#[test]
fn a_type_that_no_region_holds_gets_no_bound() {
    struct Offsets([f32; 1]);
    impl AsRef<[f32]> for Offsets {
        fn as_ref(&self) -> &[f32] {
            &self.0
        }
    }
    let (lengths, name) = ([Length::<Kilo>(2.0, PhantomData)], PathBuf::from("abc"));
    let out = on_the_host(&lengths, name, &[PathBuf::new()], Offsets([0.5]));
    assert_eq!(out, [2003.5]);
}

#[declare_target]
trait Kernel: Sync {
    type Input: Sync;
    type Output: Send + Sum;

    fn weigh(&self, x: &Self::Input) -> Self::Output;
}

#[declare_target]
impl Kernel for Tabulated {
    type Input = [u8; 2];
    type Output = f32;

    fn weigh(&self, x: &[u8; 2]) -> f32 {
        self.0[x[0] as usize] * self.0[x[1] as usize]
    }
}

#[offload]
fn weight<K: Kernel>(kernel: &K, all: &[K::Input], bias: &K::Input) -> K::Output {
    all.par_iter()
        .enumerate()
        .map(
            #[target(teams, distribute, parallel_for)]
            |(i, x)| {
                if i == 0 {
                    kernel.weigh(bias)
                } else {
                    kernel.weigh(x)
                }
            },
        )
        .sum()
}

#[test]
fn associated_types() {
    let kernel = Tabulated(vec![2.0, 3.0]);
    assert_eq!(weight(&kernel, &[[0, 0], [0, 1]], &[1, 1]), 15.0);
}

#[offload]
fn transposed<T: Copy + Default>(a: &[T], rows: usize) -> Vec<T> {
    let (mut out, columns) = (vec![T::default(); a.len()], a.len() / rows);
    #[target_data(map(to = a))]
    {
        #[target(teams, distribute, parallel_for)]
        for i in 0..out.len() {
            out[i] = a[i % rows * columns + i / rows];
        }
    }
    out
}

#[offload]
fn count_of<T: PartialEq + Sync>(all: &[T], wanted: &T) -> usize {
    all.par_iter()
        .filter(
            #[target(teams, distribute, parallel_for)]
            |own| *own == wanted,
        )
        .count()
}

#[offload]
fn gathered<T: Copy + Send + Sync>(all: &[T], places: &[usize]) -> Vec<T> {
    places
        .par_iter()
        .map(
            #[target(teams, distribute, parallel_for)]
            |&place| all[place],
        )
        .collect()
}

#[test]
fn parameters_with_only_the_bounds_of_std() {
    assert_eq!(transposed(&[1, 2, 3, 4, 5, 6], 2), [1, 4, 2, 5, 3, 6]);
    assert_eq!(
        transposed(&[(1, true), (2, false)], 1),
        [(1, true), (2, false)]
    );
    assert_eq!(count_of(&[1_u8, 2, 1], &1), 2);
    assert_eq!(count_of(&[vec![1], vec![1, 2], vec![1]], &vec![1]), 2);
    assert_eq!(gathered(&['a', 'b', 'c'], &[2, 0]), ['c', 'a']);
}

#[declare_target]
#[derive(Clone)]
struct Image<T> {
    width: usize,
    pixels: Vec<T>,
}

#[declare_target]
impl<T> Index<(usize, usize)> for Image<T> {
    type Output = T;

    fn index(&self, (x, y): (usize, usize)) -> &T {
        &self.pixels[y * self.width + x]
    }
}

#[declare_target]
impl<T> IndexMut<(usize, usize)> for Image<T> {
    fn index_mut(&mut self, (x, y): (usize, usize)) -> &mut T {
        &mut self.pixels[y * self.width + x]
    }
}

#[offload]
impl<T: Copy + Ord> Image<T> {
    fn neighbours(&self, x: usize, y: usize) -> Vec<T> {
        let mut all = Vec::new();
        for x in x.saturating_sub(1)..self.width.min(x + 2) {
            all.push(self[(x, y)]);
        }
        all
    }

    fn median_at(&self, x: usize, y: usize) -> T {
        let mut all = self.neighbours(x, y);
        let middle = all.len() / 2;
        *all.select_nth_unstable(middle).1
    }

    fn filtered(&self) -> Self {
        let mut out = self.clone();
        #[target(teams, distribute, parallel_for)]
        for y in 0..self.pixels.len() / self.width {
            for x in 0..self.width {
                out[(x, y)] = self.median_at(x, y);
            }
        }
        out
    }
}

#[test]
fn an_offloaded_impl_declares_what_its_regions_call() {
    let pixels = vec![1_u8, 9, 2, 3, 7, 0, 8, 5];
    let image = Image { width: 4, pixels };
    assert_eq!(image.filtered().pixels, [9, 2, 3, 3, 7, 7, 5, 8]);
}

trait Operator<T> {
    fn apply(&self, x: &[T], y: &mut [T]);
}

#[declare_target]
struct Sparse<T> {
    rows: Vec<Vec<(usize, T)>>,
}

#[offload]
impl<T: Float + Sum + Send + Sync> Operator<T> for Sparse<T> {
    fn apply(&self, x: &[T], y: &mut [T]) {
        y.par_iter_mut().zip(&self.rows).for_each(
            #[target(teams, distribute, parallel_for)]
            |(y, row)| *y = row.iter().map(|&(j, value)| value * x[j]).sum(),
        );
    }
}

struct Shifted<P>(P);

#[offload]
impl<P: Potential> Operator<f32> for Shifted<P> {
    fn apply(&self, x: &[f32], y: &mut [f32]) {
        #[target(teams, distribute, parallel_for)]
        for i in 0..y.len() {
            y[i] = self.0.at(x[i]) + 1.0;
        }
    }
}

fn applied<T: Float>(operator: &impl Operator<T>, x: &[T]) -> Vec<T> {
    let mut y = x.to_vec();
    operator.apply(x, &mut y);
    y
}

#[test]
fn the_impl_of_a_trait_gets_the_bounds_of_its_regions() {
    let rows = vec![vec![(0, 2.0), (1, -1.0)], vec![(1, 4.0)]];
    assert_eq!(applied(&Sparse { rows }, &[1.0_f64, 3.0]), [-1.0, 12.0]);
    assert_eq!(applied(&Shifted(Well(2.0)), &[1.0, 3.0]), [3.0, 7.0]);
}

#[declare_target]
fn evens(x: &[u32]) -> impl Iterator<Item = u32> + '_ {
    x.iter().copied().filter(|own| own % 2 == 0)
}

#[declare_target]
fn scaling(factor: u32) -> impl Fn(u32) -> u32 + Send + Sync {
    move |x| factor * x
}

#[declare_target]
trait Digits {
    fn digits(&self) -> impl Iterator<Item = u32> + '_;
}

#[declare_target]
impl Digits for Tabulated {
    fn digits(&self) -> impl Iterator<Item = u32> + '_ {
        self.0.iter().map(|own| *own as u32)
    }
}

#[offload]
fn sums_of_digits(all: &[impl Digits + Sync], x: &[u32], out: &mut [u32]) {
    #[target(teams, distribute, parallel_for)]
    for (own, out) in all.iter().zip(out.iter_mut()) {
        *out = scaling(evens(x).sum())(own.digits().sum());
    }
}

#[test]
fn opaque_types_with_several_bounds() {
    let mut out = [0];
    sums_of_digits(&[Tabulated(vec![3.0, 4.0])], &[1, 2, 4], &mut out);
    assert_eq!(out, [42]);
}

#[offload]
mod network {
    pub struct Layer {
        pub weights: Vec<f32>,
    }

    /// Only the data directive names it.
    pub struct Network {
        pub layers: Vec<Layer>,
    }

    impl Layer {
        fn forward(&self, x: &mut [f32]) {
            #[target(teams, distribute, parallel_for)]
            for i in 0..x.len() {
                x[i] *= self.weights[i];
            }
        }
    }

    impl Network {
        pub fn infer(&self, x: &mut [f32]) {
            #[target_data(map(to = self))]
            for layer in &self.layers {
                layer.forward(x);
            }
        }
    }
}

#[test]
fn a_module_declares_a_type_that_is_only_mapped() {
    let layers = [vec![2.0, 3.0], vec![5.0, 7.0]].map(|weights| network::Layer { weights });
    let (layers, mut x) = (layers.into(), [1.0, 2.0]);
    network::Network { layers }.infer(&mut x);
    assert_eq!(x, [10.0, 42.0]);
}
