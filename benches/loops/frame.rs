//! Times one row: a region and its peer, in turns.

use std::error::Error;
use std::fs::File;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode};
use omp_offload::profile::{self, Activity};
use omp_offload::{Interop, InteropProperty, omp_get_interop_ptr};
use rayon::prelude::*;

use crate::cuda::Cuda;
use crate::record::Record;

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// For a row that is measured but has no goal.
pub const NO_GOAL: f64 = 0.0;

/// What is measured, and what it must reach.
pub struct Row {
    /// With the size, it identifies the row in the results and in `clang.c`.
    pub name: String,
    pub size: String,
    pub work: Work,
    pub peer: &'static str,
    /// The least ratio of the loop's speed to the peer's.
    pub least: f64,
}

/// What one call does.
#[derive(Clone, Copy)]
pub enum Work {
    /// Each input read once, and each output written once.
    Bytes(usize),
    Operations(f64),
    /// So many regions, of which only the time of each matters.
    Regions(u32),
}

impl Work {
    fn figure(self, time: Duration) -> (f64, &'static str) {
        let seconds = time.as_secs_f64();
        match self {
            Self::Bytes(bytes) => (bytes as f64 / seconds / 1e9, "GB/s"),
            Self::Operations(count) if count < 1e12 * seconds => (count / seconds / 1e9, "Gop/s"),
            Self::Operations(count) => (count / seconds / 1e12, "Top/s"),
            Self::Regions(count) => (seconds * 1e6 / f64::from(count), "µs"),
        }
    }
}

pub struct Bench {
    criterion: Criterion,
    /// `None` on the host.
    pub device: Option<omp_offload::DeviceInfo>,
    /// The peers on an NVIDIA GPU.
    pub cuda: Option<Cuda>,
    words: Vec<String>,
    measured: usize,
}

impl Bench {
    pub fn new(words: Vec<String>) -> Result<Self> {
        let device = omp_offload::devices()
            .get(omp_offload::omp_get_default_device())
            .cloned();
        let is_nvidia = |device: &&omp_offload::DeviceInfo| device.name.contains("NVIDIA");
        let cuda = device.as_ref().filter(is_nvidia).map(|_| Cuda::new());
        // Other programs disturb the host's cores more than a GPU.
        let (rounds, milliseconds) = match device.as_ref().is_some_and(|device| device.is_gpu) {
            true => (10, 200),
            false => (30, 450),
        };
        Ok(Self {
            criterion: Criterion::default()
                .without_plots()
                .sample_size(rounds)
                .nresamples(1001)
                .warm_up_time(Duration::from_millis(30))
                .measurement_time(Duration::from_millis(milliseconds)),
            cuda: cuda.transpose()?,
            device,
            words,
            measured: 0,
        })
    }

    /// Whether the command line asks for this row. Ask before making its data.
    pub fn wants(&self, name: &str) -> bool {
        self.words.is_empty() || self.words.iter().any(|word| name.contains(word))
    }

    /// Gives what a call takes: on a device, its kernels and the clearing of their buffers by that
    /// one's clock.
    pub fn stopwatch(&self) -> Result<impl Fn(&mut dyn FnMut()) -> Duration + use<>> {
        let mut held = None;
        if let (Some(cuda), Some("CUDA")) = (&self.cuda, self.device.as_ref().map(|own| own.plugin))
        {
            let interop = Interop::init(omp_offload::omp_get_default_device())?;
            let stream = omp_get_interop_ptr(&interop, InteropProperty::Targetsync)?;
            held = Some((cuda.clone(), stream));
        }
        let is_host = self.device.is_none();
        Ok(move |call: &mut dyn FnMut()| {
            if is_host {
                return wall_time(call);
            }
            profile::enable();
            profile::reset();
            if let Some((cuda, stream)) = &held {
                // SAFETY: the runtime's stream lasts as long as the process.
                unsafe { cuda.hold(stream.cast()) }.expect("the peers' GPU runs the loops");
            }
            call();
            let rows = profile::rows().into_iter();
            rows.filter(|row| matches!(row.activity, Activity::Kernel | Activity::DataZero))
                .map(|row| row.device_time)
                .sum()
        })
    }

    /// Each closure makes one call and gives its time. They take turns, so that a drift in the
    /// clock favours neither. Criterion chooses how often, and tracks the loop from run to run.
    ///
    /// Give the record to [`Self::accept`] once the loop's result has been checked.
    pub fn measure(
        &mut self,
        row: Row,
        mut ours: impl FnMut() -> Duration,
        mut peer: impl FnMut() -> Result<Duration>,
    ) -> Result<Record> {
        // The first calls build the kernels.
        ours();
        peer()?;
        let (runner, machine) = match &self.device {
            Some(device) => (device.plugin, device.name.clone()),
            None => ("HOST", format!("{} threads", rayon::current_num_threads())),
        };
        // Runs on one machine make their data at the same time, but measure in turn.
        let turn = File::create(std::env::temp_dir().join("omp-offload-loops.lock"))?;
        turn.lock()?;
        let mut rounds = Vec::new();
        let mut group = self.criterion.benchmark_group(runner);
        group.sampling_mode(SamplingMode::Flat);
        group.bench_function(format!("{} {}", row.name, row.size), |bencher| {
            bencher.iter_custom(|calls| {
                let our_times = Vec::from_iter((0..calls).map(|_| ours()));
                let total = our_times.iter().sum();
                let peer_times: Result<Vec<_>> = (0..calls).map(|_| peer()).collect();
                rounds.push(peer_times.map(|theirs| [our_times, theirs].map(median)));
                total
            });
        });
        group.finish();
        let rounds = rounds.into_iter().collect::<Result<Vec<_>>>()?;
        let ratios = (rounds.iter()).map(|[ours, theirs]| theirs.div_duration_f64(*ours));
        let ours = median(rounds.iter().map(|[ours, _]| *ours).collect());
        let (figure, unit) = row.work.figure(ours);
        Ok(Record {
            name: row.name,
            size: row.size,
            runner: runner.into(),
            machine,
            figure,
            unit: unit.into(),
            peer: row.peer.into(),
            ratio: median(ratios.collect()),
            least: row.least,
            program: None,
        })
    }

    pub fn accept(&mut self, record: &Record) {
        println!("{record}");
        self.measured += 1;
    }

    pub fn finish(self) -> Result<()> {
        if self.measured == 0 {
            return Err(format!("no row for this device has {:?} in its name", self.words).into());
        }
        Ok(())
    }
}

fn median<T: Copy + PartialOrd>(mut values: Vec<T>) -> T {
    values.sort_by(|left, right| left.partial_cmp(right).expect("a call takes some time"));
    values[values.len() / 2]
}

/// By the host's clock.
pub fn wall_time(call: impl FnOnce()) -> Duration {
    let start = Instant::now();
    call();
    start.elapsed()
}

/// `make` turns a number that is uniform in `0..1` into an element.
pub fn random<T: Send>(length: usize, seed: u64, make: impl Fn(f64) -> T + Sync) -> Vec<T> {
    // The first numbers from neighbouring seeds are correlated, so a seed is itself drawn.
    let seeded = fastrand::Rng::with_seed;
    let element = |at: usize| make(seeded(seeded(seed << 40 | at as u64).u64(..)).f64());
    (0..length).into_par_iter().map(element).collect()
}

/// Fails unless each element is within `tolerance` of the wanted one. NaN never is.
pub fn check<T: Copy + Into<f64> + Sync>(
    name: &str,
    found: &[T],
    wanted: &[T],
    tolerance: f64,
) -> Result<()> {
    let pairs = found.par_iter().zip_eq(wanted);
    let pairs = pairs.map(|(found, wanted)| ((*found).into(), (*wanted).into()));
    let is_close = |(found, wanted): (f64, f64)| (found - wanted).abs() <= tolerance;
    match pairs.enumerate().find_first(|(_, pair)| !is_close(*pair)) {
        Some((at, (found, wanted))) => {
            Err(format!("{name}: element {at} is {found}, not {wanted}").into())
        }
        None => Ok(()),
    }
}
