use omp_offload::prelude::*;

#[offload]
fn atomics(a: &mut [u32], mut x: u32, mut v: u32) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..4 {
        #[omp(atomic)]
        x = x * x + a[i];
    }
    #[target(teams, distribute, parallel_for)]
    for i in 0..4 {
        #[omp(atomic, compare)]
        if x < a[i] {
            x = 0;
        }
    }
    #[target(teams, distribute, parallel_for)]
    for i in 0..4 {
        #[omp(atomic, capture)]
        {
            v = x;
            a[i] += 1;
        }
    }
    #[target(teams, distribute, parallel_for)]
    for i in 0..4 {
        #[omp(atomic, read, write)]
        x = a[i];
    }
    #[omp(atomic)]
    x += v;
}

#[offload]
fn conflicts(a: &mut [u32], mut x: u32) {
    #[target(teams, distribute, parallel_for, private(x), reduction(+: x))]
    for i in 0..4 {
        x += a[i];
    }
    #[target(teams, distribute, parallel_for, private(x), lastprivate(x))]
    for i in 0..4 {
        x = a[i];
    }
    #[target(teams, distribute, parallel_for, firstprivate(x), map(from = x))]
    for i in 0..4 {
        x = a[i];
    }
    #[target(parallel, for, collapse(2), lastprivate(x))]
    for i in 0..4 {
        for j in 0..4 {
            x = a[i + j];
            break;
        }
    }
    #[target(teams, distribute, parallel_for, reduction(merge: x))]
    for i in 0..4 {
        x = a[i];
    }
}

#[derive(Clone, Copy, DeviceCopy)]
struct Scale(f32);

#[declare_target]
impl std::ops::MulAssign for Scale {
    fn mul_assign(&mut self, other: Self) {
        self.0 *= other.0;
    }
}

#[offload]
fn types(mut scale: Scale) {
    #[target(teams, distribute, parallel_for, reduction(*: scale))]
    for _ in 0..4 {
        scale *= Scale(2.0);
    }
}

#[offload]
fn scans(x: &[u32], out: &mut [u32]) {
    let mut sum = 0;
    #[target(teams, distribute, parallel_for, reduction(+: sum))]
    for i in 0..4 {
        sum += x[i];
        #[omp(scan, inclusive(sum))]
        {
            out[i] = sum;
        }
    }
}

fn main() {}
