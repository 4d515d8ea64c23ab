//! PageRank by power iteration on a sparse matrix, generic over the type of float.

use omp_offload::prelude::*;

/// Compressed sparse rows.
struct Csr<T> {
    starts: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<T>,
}

#[offload]
impl<T: DeviceFloat> Csr<T> {
    /// Row `to` has the chance of following each link that leads there.
    fn of_links(links: &[Vec<u32>]) -> Self {
        let mut entries = Vec::new();
        for (from, targets) in (0..).zip(links) {
            let chance = T::from(targets.len()).unwrap().recip();
            entries.extend(targets.iter().map(|&to| (to as usize, from, chance)));
        }
        entries.sort_by_key(|entry| entry.0);
        let start = |row| entries.partition_point(|entry| entry.0 < row);
        Self {
            starts: (0..=links.len()).map(start).collect(),
            columns: entries.iter().map(|entry| entry.1).collect(),
            values: entries.iter().map(|entry| entry.2).collect(),
        }
    }

    fn ranks(&self, damping: T, tolerance: T) -> (Vec<T>, u32) {
        let pages = self.starts.len() - 1;
        let mut ranks = vec![T::from(pages).unwrap().recip(); pages];
        let mut next = ranks.clone();
        let mut rounds = 0;
        #[target_data(map(to = self.starts, self.columns, self.values), map(tofrom = ranks, next))]
        loop {
            let mut change = T::zero();
            #[target(teams, distribute, parallel_for, reduction(+: change))]
            for (page, (rank, ends)) in next.iter_mut().zip(self.starts.windows(2)).enumerate() {
                let row = ends[0]..ends[1];
                let followed = std::iter::zip(&self.columns[row.clone()], &self.values[row])
                    .fold(T::zero(), |sum, (&from, &chance)| {
                        chance.mul_add(ranks[from as usize], sum)
                    });
                *rank = (T::one() - damping) / T::from(pages).unwrap() + damping * followed;
                change += (*rank - ranks[page]).abs();
            }
            std::mem::swap(&mut ranks, &mut next);
            rounds += 1;
            if change < tolerance {
                break;
            }
        }
        (ranks, rounds)
    }
}

/// How far the ranks are from being a fixed point of one serial round.
fn residual(links: &[Vec<u32>], ranks: &[f64]) -> f64 {
    let mut next = vec![0.15 / ranks.len() as f64; ranks.len()];
    for (targets, rank) in links.iter().zip(ranks) {
        for &to in targets {
            next[to as usize] += 0.85 * rank / targets.len() as f64;
        }
    }
    next.iter().zip(ranks).map(|(a, b)| (a - b).abs()).sum()
}

pub fn main() {
    let pages = 1000;
    let targets = |page: u32| (0..=page % 5).map(move |link| (page * page + 7 * link + 1) % pages);
    let links = Vec::from_iter((0..pages).map(|page| Vec::from_iter(targets(page))));

    let (single, rounds) = Csr::<f32>::of_links(&links).ranks(0.85, 1e-5);
    let error = residual(&links, &Vec::from_iter(single.into_iter().map(f64::from)));
    println!("f32: {rounds} rounds, residual {error:.1e}");
    assert!(error < 2e-5);

    let (double, rounds) = Csr::<f64>::of_links(&links).ranks(0.85, 1e-10);
    let error = residual(&links, &double);
    println!("f64: {rounds} rounds, residual {error:.1e}");
    assert!(error < 1e-10);
    println!("PASSED");
}
