//! Prices European options by Monte Carlo, and compares with the Black-Scholes formula.

use std::f64::consts::{SQRT_2, TAU};

use omp_offload::math::erfc;
use omp_offload::prelude::*;

/// SplitMix64.
#[declare_target]
struct Rng(u64);

#[declare_target]
impl Rng {
    fn for_path(path: u32) -> Self {
        let mut seeder = Rng(path.into());
        Rng(seeder.next_u64())
    }

    fn next_u64(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mut z = self.0;
        z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        z ^ (z >> 31)
    }

    /// In `(0, 1]`.
    fn uniform(&mut self) -> f64 {
        ((self.next_u64() >> 11) + 1) as f64 / (1u64 << 53) as f64
    }

    fn normal(&mut self) -> f64 {
        (-2.0 * self.uniform().ln()).sqrt() * f64::cos(TAU * self.uniform())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
enum Kind {
    Call,
    Put,
}

#[derive(Clone, Copy, DeviceCopy)]
struct Contract {
    kind: Kind,
    strike: f64,
    years: f64,
}

#[derive(Clone, Copy, DeviceCopy)]
struct Market {
    spot: f64,
    rate: f64,
    volatility: f64,
}

#[declare_target]
fn normal_cdf(x: f64) -> f64 {
    0.5 * erfc(-x / SQRT_2)
}

#[declare_target]
impl Contract {
    fn payoff(&self, price: f64) -> f64 {
        match self.kind {
            Kind::Call => f64::max(price - self.strike, 0.0),
            Kind::Put => (self.strike - price).max(0.0),
        }
    }

    fn black_scholes(&self, market: &Market) -> f64 {
        let spread = market.volatility * self.years.sqrt();
        let discounted = self.strike * (-market.rate * self.years).exp();
        let d1 = (market.spot / discounted).ln() / spread + spread / 2.0;
        let sign = if self.kind == Kind::Call { 1.0 } else { -1.0 };
        sign * (market.spot * normal_cdf(sign * d1) - discounted * normal_cdf(sign * (d1 - spread)))
    }
}

/// The price and its standard error.
#[offload]
fn simulate(contract: &Contract, market: &Market, paths: u32) -> (f64, f64) {
    const STEPS: usize = 4;
    let dt = contract.years / STEPS as f64;
    let drift = (market.rate - 0.5 * market.volatility.powi(2)) * dt;
    let (mut sum, mut squares) = (0.0, 0.0);
    #[target(teams, distribute, parallel_for, reduction(+: sum, squares))]
    for path in 0..paths {
        let mut rng = Rng::for_path(path);
        let growth: f64 = (0..STEPS)
            .map(|_| drift + market.volatility * dt.sqrt() * rng.normal())
            .sum();
        let payoff = contract.payoff(market.spot * growth.exp());
        sum += payoff;
        squares += payoff * payoff;
    }
    let (n, discount) = (f64::from(paths), (-market.rate * contract.years).exp());
    let variance: f64 = squares / n - (sum / n) * (sum / n);
    (discount * sum / n, discount * (variance / n).sqrt())
}

#[offload]
fn price_all(book: &[Contract], market: Market) -> Vec<f64> {
    let mut prices = vec![0.0; book.len()];
    #[target(teams, distribute, parallel_for)]
    for (price, contract) in prices.iter_mut().zip(book) {
        *price = contract.black_scholes(&market);
    }
    prices
}

pub fn main() {
    let market = Market {
        spot: 100.0,
        rate: 0.05,
        volatility: 0.2,
    };
    let book = [(Kind::Call, 100.0), (Kind::Put, 100.0), (Kind::Call, 120.0)];
    let book = book.map(|(kind, strike)| Contract {
        kind,
        strike,
        years: 1.0,
    });
    for (contract, exact) in book.iter().zip(price_all(&book, market)) {
        let (price, error) = simulate(contract, &market, 40_000);
        let Contract { kind, strike, .. } = contract;
        println!("{kind:?} at {strike}: {exact:.4}, simulated {price:.4} +- {error:.4}");
        assert!((exact - contract.black_scholes(&market)).abs() < 1e-10);
        assert!(error < 0.1 && (price - exact).abs() < 4.0 * error);
    }
    println!("PASSED");
}
