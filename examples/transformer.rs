//! A small transformer that was written for rayon. It generates tokens greedily, with a cache of keys
//! and values.
//!
//! Without its attributes it is that program. It needs the feature `rayon`.

use std::ops::Index;

use omp_offload::prelude::*;
use rayon::prelude::*;

const WIDTH: usize = 64;
const HEAD: usize = 16;
const HIDDEN: usize = 160;
const VOCABULARY: usize = 96;
const CONTEXT: usize = 12;

#[declare_target]
struct Matrix {
    columns: usize,
    data: Vec<f32>,
}

#[declare_target]
impl Index<usize> for Matrix {
    type Output = [f32];

    fn index(&self, row: usize) -> &[f32] {
        &self.data[row * self.columns..][..self.columns]
    }
}

#[declare_target]
fn dot(left: &[f32], right: &[f32]) -> f32 {
    left.iter()
        .zip(right)
        .map(|(left, right)| left * right)
        .sum()
}

#[offload]
impl Matrix {
    fn random(rows: usize, columns: usize, rng: &mut fastrand::Rng) -> Self {
        let scale = (12.0 / columns as f32).sqrt();
        let data = Vec::from_iter((0..rows * columns).map(|_| scale * (rng.f32() - 0.5)));
        Self { columns, data }
    }

    fn times(&self, x: &[f32], out: &mut [f32]) {
        out.par_iter_mut().enumerate().for_each(
            #[target(teams, distribute, parallel_for)]
            |(row, out)| {
                *out = dot(&self[row], x);
            },
        );
    }

    fn add_times(&self, x: &[f32], out: &mut [f32]) {
        out.par_iter_mut().enumerate().for_each(
            #[target(teams, distribute, parallel_for)]
            |(row, out)| {
                *out += dot(&self[row], x);
            },
        );
    }
}

#[declare_target]
struct Layer {
    query: Matrix,
    key: Matrix,
    value: Matrix,
    mix: Matrix,
    gate: Matrix,
    up: Matrix,
    down: Matrix,
}

#[declare_target]
struct Model {
    name: String,
    embedding: Matrix,
    layers: Vec<Layer>,
    output: Matrix,
}

#[declare_target]
#[derive(Clone)]
struct Cache {
    keys: Vec<f32>,
    values: Vec<f32>,
}

#[offload]
fn normalise(x: &[f32], out: &mut [f32]) {
    let squares: f32 = x
        .par_iter()
        .map(
            #[target(teams, distribute, parallel_for)]
            |x| x * x,
        )
        .sum();
    let scale = (squares / x.len() as f32 + 1e-5).sqrt().recip();
    out.par_iter_mut().zip(x).for_each(
        #[target(teams, distribute, parallel_for)]
        |(out, x)| *out = scale * x,
    );
}

/// The rotary embedding of the position.
#[offload]
fn rotate(x: &mut [f32], position: usize) {
    x.par_chunks_mut(2).enumerate().for_each(
        #[target(teams, distribute, parallel_for)]
        |(at, pair)| {
            let frequency = 1e-4f32.powf((2 * at % HEAD) as f32 / HEAD as f32);
            let (sin, cos) = (position as f32 * frequency).sin_cos();
            (pair[0], pair[1]) = (pair[0] * cos - pair[1] * sin, pair[0] * sin + pair[1] * cos);
        },
    );
}

#[offload]
fn attend(cache: &Cache, query: &[f32], position: usize, out: &mut [f32]) {
    out.par_chunks_mut(HEAD).enumerate().for_each(
        #[target(teams, distribute, parallel_for)]
        |(head, out)| {
            let start = |step: usize| step * WIDTH + head * HEAD;
            let score = |step| {
                dot(
                    &query[head * HEAD..][..HEAD],
                    &cache.keys[start(step)..][..HEAD],
                )
            };
            let mut weights: Vec<f32> = (0..=position)
                .map(|step| score(step) / (HEAD as f32).sqrt())
                .collect();
            let peak = weights.iter().copied().fold(f32::MIN, f32::max);
            weights
                .iter_mut()
                .for_each(|own| *own = (*own - peak).exp());
            let total: f32 = weights.iter().sum();
            for (at, out) in out.iter_mut().enumerate() {
                let terms = weights
                    .iter()
                    .enumerate()
                    .map(|(step, own)| own * cache.values[start(step) + at]);
                *out = terms.sum::<f32>() / total;
            }
        },
    );
}

#[offload]
impl Model {
    fn random() -> Self {
        let mut rng = fastrand::Rng::with_seed(7);
        let mut matrix = |rows, columns| Matrix::random(rows, columns, &mut rng);
        let layers = Vec::from_iter((0..2).map(|_| Layer {
            query: matrix(WIDTH, WIDTH),
            key: matrix(WIDTH, WIDTH),
            value: matrix(WIDTH, WIDTH),
            mix: matrix(WIDTH, WIDTH),
            gate: matrix(HIDDEN, WIDTH),
            up: matrix(HIDDEN, WIDTH),
            down: matrix(WIDTH, HIDDEN),
        }));
        Self {
            name: "a model with random weights".to_owned(),
            embedding: matrix(VOCABULARY, WIDTH),
            layers,
            output: matrix(VOCABULARY, WIDTH),
        }
    }

    /// The scores of the next token.
    fn step(&self, token: usize, position: usize, caches: &mut [Cache]) -> Vec<f32> {
        let mut x = self.embedding[token].to_vec();
        let [mut normal, mut query, mut mixed] = [(); 3].map(|()| vec![0.0; WIDTH]);
        let [mut gate, mut up] = [(); 2].map(|()| vec![0.0; HIDDEN]);
        for (layer, cache) in self.layers.iter().zip(caches) {
            let here = position * WIDTH..(position + 1) * WIDTH;
            normalise(&x, &mut normal);
            layer.query.times(&normal, &mut query);
            layer.key.times(&normal, &mut cache.keys[here.clone()]);
            layer.value.times(&normal, &mut cache.values[here.clone()]);
            rotate(&mut query, position);
            rotate(&mut cache.keys[here], position);
            attend(cache, &query, position, &mut mixed);
            layer.mix.add_times(&mixed, &mut x);

            normalise(&x, &mut normal);
            layer.gate.times(&normal, &mut gate);
            layer.up.times(&normal, &mut up);
            up.par_iter_mut().zip(&gate).for_each(
                #[target(teams, distribute, parallel_for)]
                |(up, gate)| {
                    *up *= gate / (1.0 + (-gate).exp());
                },
            );
            layer.down.add_times(&up, &mut x);
        }
        let mut scores = vec![0.0; VOCABULARY];
        normalise(&x, &mut normal);
        self.output.times(&normal, &mut scores);
        scores
    }

    fn generate(&self) -> Vec<usize> {
        let empty = Cache {
            keys: vec![0.0; CONTEXT * WIDTH],
            values: vec![0.0; CONTEXT * WIDTH],
        };
        let (mut caches, mut tokens) = (vec![empty; self.layers.len()], vec![1]);
        #[target_data(map(to = self, caches))]
        for position in 0..CONTEXT {
            let scores = self.step(tokens[position], position, &mut caches);
            tokens.extend(
                (0..VOCABULARY).max_by(|&left, &right| scores[left].total_cmp(&scores[right])),
            );
        }
        tokens
    }
}

pub fn main() {
    let model = Model::random();
    let tokens = model.generate();
    println!("{}: {tokens:?}", model.name);
    let device = omp_get_default_device();
    omp_set_default_device(omp_get_num_devices());
    assert_eq!(tokens, model.generate(), "the host chooses other tokens");
    omp_set_default_device(device);
    println!("PASSED");
}
