use omp_offload::prelude::*;

struct Grid {
    u: DeviceBuffer<f32>,
}

#[offload]
fn clauses(a: &mut [f32], grid: &mut Grid) {
    #[target(nowait, depend(a))]
    {
        a[0] = 0.0;
    }
    #[target(depend(mutexinoutset: a))]
    {
        a[0] = 0.0;
    }
    #[target(is_device_ptr(a), map(to = a))]
    {
        a[0] = 0.0;
    }
    #[target(is_device_ptr(grid.u[0]))]
    {
        a[0] = grid.u.len() as f32;
    }
    #[target_data(map(to = a), nowait)]
    {}
    taskwait!(nowait);
    #[omp(dispatch)]
    {}
    #[omp(target_variant_dispatch, use_device_ptr(a))]
    typo(a);
}

#[declare_variant(other, match(construct = dispatch), adjust_args(need_device_ptr: b))]
fn typo(_a: &[f32]) {}

#[declare_variant(other, match(device = kind(gpu)))]
fn undispatched() {}

#[declare_variant(other, match(construct = dispatch, device = arch(gen9)))]
fn selector() {}

#[declare_simd(uniform(y))]
fn simd(_x: f32) {}

#[declare_target]
impl Grid {
    #[declare_variant(other, match(device = kind(nohost)))]
    fn method() {}
}

#[declare_target]
fn caller() {
    Grid::method();
}

fn main() {}
