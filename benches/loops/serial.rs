//! Loops of `kernels.rs` with no directive, where one thread would not write them as rayon needs.

pub fn transpose(n: usize, a: &[f32], t: &mut [f32]) {
    for i in 0..n {
        for j in 0..n {
            t[j * n + i] = a[i * n + j];
        }
    }
}

pub fn jacobi(n: usize, u: &[f32], next: &mut [f32]) {
    for i in 1..n - 1 {
        for j in 1..n - 1 {
            let at = i * n + j;
            next[at] = 0.25 * (u[at - n] + u[at + n] + u[at - 1] + u[at + 1]);
        }
    }
}

pub fn seven_points(n: usize, u: &[f32], next: &mut [f32]) {
    for i in 1..n - 1 {
        for j in 1..n - 1 {
            for k in 1..n - 1 {
                let at = (i * n + j) * n + k;
                let around =
                    u[at - 1] + u[at + 1] + u[at - n] + u[at + n] + u[at - n * n] + u[at + n * n];
                next[at] = 0.4 * u[at] + 0.1 * around;
            }
        }
    }
}

pub fn histogram(bytes: &[u8], bins: &mut [u32]) {
    for byte in bytes {
        bins[*byte as usize] += 1;
    }
}
