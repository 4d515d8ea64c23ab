// `scripts/test-release` puts the README's example before this, to make a program.

fn main() {
    let n = 70;
    let a = Vec::from_iter((0..n * n).map(|at| (at % 7) as f32));
    let b = Vec::from_iter((0..n * n).map(|at| (at % 5) as f32));
    let mut c = vec![-1.0; n * n];
    matmul(n, &a, &b, &mut c);
    for (at, found) in c.into_iter().enumerate() {
        let terms = (0..n).map(|k| a[at / n * n + k] * b[k * n + at % n]);
        assert_eq!(found, terms.sum::<f32>(), "at {at}");
    }
}
