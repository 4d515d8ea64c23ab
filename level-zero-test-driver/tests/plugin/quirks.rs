//! Where Intel's driver does other than it reports, or than the specification suggests.

use omp_offload::Error;
use omp_offload::prelude::*;

use crate::{controls, on_cards};

#[test]
#[offload]
fn division_is_exact_on_cards_that_do_not_report_it() {
    on_cards(&["tgllp", "dg2"], |_| {
        let (x, y, mut quotients) = (vec![82f32], vec![41f32], vec![0f32; 3]);
        #[target]
        {
            quotients[0] = x[0] / y[0];
        }
        #[target(fp_model(precise))]
        {
            quotients[1] = x[0] / y[0];
        }
        #[target(fp_model(relaxed))]
        {
            quotients[2] = x[0] / y[0];
        }
        assert_eq!(quotients, [2.0, 2.0, 2f32.next_down()]);
    });
}

#[offload]
fn with_own_array<const N: usize>(keys: &[usize]) -> Result<Vec<u32>, Error> {
    let mut out = vec![0; keys.len()];
    let outcome = #[target(teams, distribute, parallel_for, fallible)]
    for i in 0..keys.len() {
        let mut own = [1; N];
        own[keys[i]] = 5;
        out[i] = own[N - 1] + own[i];
    };
    outcome.map(|()| out)
}

#[test]
fn every_resident_threads_arrays_must_fit_in_memory() {
    on_cards(&["tgllp", "dg2", "pvc"], |card| {
        let kibibytes = match card {
            "tgllp" => 85,
            "dg2" => 112,
            _ => 256,
        };
        let refusal = with_own_array::<{ 65 << 10 }>(&[0])
            .unwrap_err()
            .to_string();
        let limit = format!("allows {};", kibibytes << 10);
        assert!(refusal.contains(&limit), "{refusal}");
        assert_eq!(with_own_array::<{ 1 << 10 }>(&[0, 7]), Ok(vec![6, 2]));
    });
}

#[test]
#[offload]
fn a_histogram_of_8_byte_bins_takes_no_lock() {
    on_cards(&["dg2"], |_| {
        // The larger would fill local memory, and leave no room for the lock.
        for bins in [256, 8192] {
            let keys = Vec::from_iter((0..1 << 20).map(|i| (i % bins) as u16));
            let mut counts = vec![0u64; bins];
            #[target(teams, distribute, parallel_for)]
            for i in 0..keys.len() {
                #[omp(atomic)]
                counts[keys[i] as usize] += 1;
            }
            assert_eq!(counts, vec![(1 << 20) / bins as u64; bins]);
            assert_eq!((controls().census)().tally.locking_modules, 0);
        }
    });
}

#[test]
fn a_copy_may_cross_a_multiple_of_4_gib_before_a_buffers_end() {
    on_cards(&["dg2"], |_| {
        let mut large = omp_target_alloc::<u8>(9 << 30, 0).unwrap();
        for seam in [1 << 30, 5 << 30] {
            // The longer one ends with a short chunk across the seam, if chunks count from its start.
            for before in [100, (10 << 20) + 100] {
                let sent = Vec::from_iter((0..before + 50).map(|i| (i % 251 + 1) as u8));
                let (mut back, start) = (vec![0; sent.len()], seam - before);
                omp_target_memcpy(&mut large, &sent, sent.len(), start, 0).unwrap();
                omp_target_memcpy(&mut back, &large, sent.len(), 0, start).unwrap();
                assert!(back == sent, "{before} bytes before {seam}");
            }
        }
    });
}

#[test]
#[offload]
fn a_device_buffer_may_be_larger_than_the_hosts_memory() {
    on_cards(&["vast"], |_| {
        let mut vast = omp_target_alloc::<u8>(2 << 40, 0).unwrap();
        let (last, mut found) = (vast.len() - 1, [9; 2]);
        #[target(is_device_ptr(vast))]
        {
            vast[last] = 7;
        }
        omp_target_memcpy(&mut found, &vast, 2, 0, last - 1).unwrap();
        assert_eq!(found, [0, 7]);
    });
}
