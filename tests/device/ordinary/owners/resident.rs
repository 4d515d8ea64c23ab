//! `target_data` on what owns its data.

use omp_offload::prelude::*;

use super::elements::ragged;
use super::structs::{Matrix, multiply};

#[declare_target]
#[derive(Clone, Debug, PartialEq)]
struct Layer {
    width: usize,
    weights: Vec<i64>,
    bias: Vec<i64>,
}

#[declare_target]
#[derive(Clone, Debug, PartialEq)]
struct Model {
    name: String,
    layers: Vec<Layer>,
    history: Vec<i64>,
}

fn model() -> Model {
    let layer = |width: usize| Layer {
        width,
        weights: (0..width as i64 * 16).map(|at| at % 5 - 2).collect(),
        bias: vec![width as i64; width],
    };
    Model {
        name: "three".to_owned(),
        layers: [16, 9, 12].map(layer).into(),
        history: vec![0],
    }
}

#[offload]
fn train(model: &mut Model, is_resident: bool) {
    #[target_data(map(tofrom = model), if(is_resident))]
    for step in 0..4 {
        for layer in &mut model.layers {
            #[target(teams, distribute, parallel_for, if(is_resident))]
            for at in 0..layer.width {
                layer.bias[at] += layer.weights[at * 16..][..16].iter().sum::<i64>() + step;
            }
        }
        #[target(teams, distribute, parallel_for, if(is_resident))]
        for at in 0..3 {
            let layer = &mut model.layers[at];
            layer.weights[step as usize] += layer.bias[1];
            layer.width -= 1;
        }
        let seen = model.layers[1].weights[0] + model.layers[2].bias[0];
        model.history.push(seen);
        model.layers[0].bias[1] = seen % 7;
    }
}

#[test]
fn regions_share_a_models_copy_whether_they_take_a_layer_or_all() {
    let [mut resident, mut serial] = [model(), model()];
    train(&mut resident, true);
    train(&mut serial, false);
    assert_eq!(resident, serial);
    assert_eq!(resident.history.len(), 5);
}

#[offload]
fn smooth(old: &[Vec<u32>], new: &mut [Vec<u32>], on_device: bool) {
    #[target(teams, distribute, parallel_for, if(on_device))]
    for r in 0..old.len() {
        for c in 0..old[r].len().min(new[r].len()) {
            new[r][c] = old[r][c] / 2 + old[(r + 1) % old.len()].first().unwrap_or(&9);
        }
    }
}

#[offload]
fn disturbed(mut old: Vec<Vec<u32>>, on_device: bool) -> [Vec<Vec<u32>>; 2] {
    let mut new = old.clone();
    #[target_data(map(tofrom = old, new), if(on_device))]
    for step in 0..14 {
        smooth(&old, &mut new, on_device);
        std::mem::swap(&mut old, &mut new);
        match step {
            2 => old[3][0] += 100,
            3 => smooth(&old[2..9], &mut new[2..9], on_device),
            4 => old.swap(1, 6),
            6 => new[2] = vec![5; 4],
            8 => old[4].extend([1; 40]),
            10 => std::mem::swap(&mut old[7], &mut new[8]),
            _ => {}
        }
        let mut other = vec![step; 4];
        #[target(teams, distribute, parallel_for, if(on_device))]
        for at in 0..4 {
            other[at] += old[3][0];
        }
        assert_eq!(other, [step + old[3][0]; 4]);
    }
    [old, new]
}

#[test]
fn the_host_may_write_swap_replace_and_grow_resident_rows() {
    let even = Vec::from_iter((0..12).map(|r| vec![r; 4]));
    for rows in [even, ragged(12)] {
        assert_eq!(disturbed(rows.clone(), true), disturbed(rows, false));
    }
}

#[test]
#[offload]
fn structs_are_swapped_and_updated() {
    let a = Matrix::from_fn(6, 6, |r, c| i64::from(c == (r + 1) % 6));
    let (mut x, mut y) = (Matrix::from_fn(6, 6, |r, c| (r * 6 + c) as i64), a.clone());
    #[target_data(map(to = a), map(tofrom = x, y))]
    for step in 0..5 {
        multiply(&a, &x, &mut y);
        std::mem::swap(&mut x, &mut y);
        target_update!(from = x);
        assert_eq!(x[(0, 0)], (step + 1) * 6);
    }
    assert_eq!(
        x,
        Matrix::from_fn(6, 6, |r, c| ((r + 5) % 6 * 6 + c) as i64)
    );
}
