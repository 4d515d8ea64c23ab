//! Building and launching kernels.

use std::hint::black_box;

use omp_compiler::{FpModel, Geometry, Module};
use omp_rt::device::Argument;

use crate::kernels::{add, from_source, launch_add, line};
use crate::{assert_contains, device, download, upload};

/// Runs a kernel whose parameters are `words` and then `scalars`, and which stays inside `words`.
fn run(module: &Module, words: &[u32], scalars: &[&[u8]], geometry: Geometry) -> Vec<u32> {
    let (kernel, buffer) = (device().build(module, "test").unwrap(), upload(words));
    let mut arguments = vec![Argument::Buffer(&buffer)];
    arguments.extend(scalars.iter().map(|bytes| Argument::Scalar(bytes)));
    // SAFETY: each caller's kernel keeps to the above.
    unsafe { device().launch(&kernel, &arguments, geometry) }.unwrap();
    drop(kernel);
    download(&buffer)
}

#[test]
fn the_listing_describes_the_device() {
    let devices = omp_rt::devices();
    assert_eq!(devices.len(), omp_rt::omp_get_num_devices());
    let info = &devices[device().number()];
    assert_eq!(info.name, device().name());
    assert!(
        info.compute_units > 0 && info.max_team_size >= 64 && info.local_memory_bytes >= 16 << 10,
        "{info:?}"
    );
    assert!(
        info.max_allocation_bytes >= 128 << 20 && !info.name.contains('\0'),
        "{info:?}"
    );
}

#[test]
fn threads_share_one_kernel() {
    let kernel = &device().build(&add(), "add").unwrap();
    std::thread::scope(|scope| {
        for n in 1..=8 {
            scope.spawn(move || {
                let words = upload(&[0, 1, 2]);
                (0..100).for_each(|_| launch_add(kernel, &words, n));
                device().wait().unwrap();
                assert_eq!(download(&words), [0, 1, 2].map(|word| word + 100 * n));
            });
        }
    });
}

#[test]
fn a_buffer_may_be_dropped_and_reused_while_its_kernel_runs() {
    let kernel = device().build(&add(), "add").unwrap();
    for n in 0..20 {
        launch_add(&kernel, &upload(&[0; 5000]), 1);
        assert_eq!(download(&upload(&[n; 5000])), [n; 5000]);
    }
}

#[test]
fn every_axis_of_the_geometry_counts() {
    let module = from_source(
        "kernel void k(global uint *x) {
            uint i = (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + get_global_id(0);
            x[i] += get_local_id(0) + 10 * get_local_id(1) + 100 * get_local_id(2);
        }",
    );
    let geometry = Geometry {
        groups: [2, 3, 5],
        group_size: [4, 3, 2],
    };
    let expected: Vec<u32> = (0..720)
        .map(|i| 1000 + i % 4 + 10 * (i / 8 % 3) + 100 * (i / 72 % 2))
        .collect();
    assert_eq!(run(&module, &[1000; 720], &[], geometry), expected);
}

#[test]
fn many_scalars_of_every_width_arrive() {
    let types = ["unsigned char", "ulong", "unsigned short", "uint"];
    let parameters: String = (0..40)
        .map(|n| format!(", {} p{n}", types[n % 4]))
        .collect();
    let body: String = (0..40)
        .map(|n| format!("x[{n}] = p{n} >> (8 * sizeof p{n} - 8);"))
        .collect();
    let module = from_source(&format!(
        "kernel void k(global uint *x{parameters}) {{ {body} }}"
    ));
    let values: Vec<_> = (0..40)
        .map(|n| vec![n as u8; [1, 8, 2, 4][n % 4]])
        .collect();
    let scalars: Vec<_> = values.iter().map(Vec::as_slice).collect();
    assert_eq!(
        run(&module, &[99; 40], &scalars, line(1, 1)),
        Vec::from_iter(0..40)
    );
}

/// `scripts/test-oclgrind` needs Oclgrind to report this one.
#[test]
fn a_race_leaves_one_of_its_values() {
    let module = from_source("kernel void k(global uint *x) { x[0] = get_global_id(0); }");
    assert!(run(&module, &[99], &[], line(2, 4))[0] < 8);
}

#[test]
fn buffers_are_aligned_to_128_bytes() {
    let module = from_source("kernel void k(global uint *x) { x[0] = (ulong)x % 128; }");
    for words in [1, 65, 1000] {
        assert_eq!(run(&module, &vec![1; words], &[], line(1, 1))[0], 0);
    }
}

#[test]
fn a_team_can_use_nearly_all_the_local_memory_that_is_reported() {
    let words = (device().target().local_memory_bytes.min(256 << 10) - 1024) / 4;
    let source = format!(
        "kernel void k(global uint *x) {{
            LOCAL_WORDS(tile, {words});
            for (uint i = get_local_id(0); i < {words}; i += 64) tile[i] = i;
            barrier(CLK_LOCAL_MEM_FENCE);
            x[get_local_id(0)] = tile[{words} - 1 - get_local_id(0)];
        }}"
    );
    let module = Module {
        dynamic_local_bytes: 4 * words,
        ..from_source(&source)
    };
    assert_eq!(
        run(&module, &[0; 64], &[], line(1, 64)),
        Vec::from_iter((words - 64..words).rev())
    );
}

#[test]
fn precise_arithmetic_gives_the_host_s_bits() {
    let source = "kernel void k(global float *x) {
        x += 3 * get_global_id(0);
        float a = x[0], b = x[1], c = x[2];
        x[0] = a * b + c;
        x[1] = a / b;
        x[2] = sqrt(a);
    }";
    let module = Module {
        fp_model: FpModel::Precise,
        ..from_source(source)
    };
    let inputs: Vec<_> = (1..=1024)
        .map(|n| [1.0 + n as f32 / 1023.0, 3.0 - n as f32 / 777.0, -2.9])
        .collect();
    let words: Vec<_> = inputs.as_flattened().iter().map(|x| x.to_bits()).collect();
    let results = run(&module, &words, &[], line(16, 64));
    // Division and roots are exact only where the device says so.
    let exact = if device().target().has_exact_f32_division {
        3
    } else {
        1
    };
    for (&[a, b, c], result) in inputs.iter().zip(results.chunks(3)) {
        let expected = [black_box(a * b) + c, a / b, a.sqrt()].map(f32::to_bits);
        assert_eq!(result[..exact], expected[..exact], "{a} {b} {c}");
    }
}

#[test]
fn every_model_keeps_subnormals_and_nan() {
    let source = "kernel void k(global float *x) { x[0] *= x[1]; x[2] = x[2] != x[2]; x[3] = x[3] - x[3] == 0; }";
    let tiny = if device().target().has_f32_subnormals {
        1e-40
    } else {
        0.0
    };
    for fp_model in [FpModel::Precise, FpModel::Fast, FpModel::Relaxed] {
        let module = Module {
            fp_model,
            ..from_source(source)
        };
        let results = run(
            &module,
            &[tiny, 0.5, f32::NAN, f32::INFINITY].map(f32::to_bits),
            &[],
            line(1, 1),
        );
        assert_eq!(
            results,
            [tiny * 0.5, 0.5, 1.0, 0.0].map(f32::to_bits),
            "{fp_model:?}"
        );
    }
}

#[test]
fn a_failed_build_names_the_region_the_call_and_the_cause() {
    let module = match device().plugin() {
        "LEVEL0" => Module {
            entry: "no_such_name".into(),
            ..add()
        },
        _ => from_source("kernel void k(global uint *x) { x[0] = no_such_name; }"),
    };
    let message = device()
        .build(&module, "my_region")
        .unwrap_err()
        .to_string();
    let call = match device().plugin() {
        "CUDA" => "nvrtcCompileProgram failed with NVRTC_ERROR_COMPILATION",
        "LEVEL0" => "zeKernelCreate failed with ZE_RESULT_ERROR_INVALID_KERNEL_NAME",
        _ => "clBuildProgram failed with CL_BUILD_PROGRAM_FAILURE",
    };
    assert_contains(
        &message,
        &["my_region", device().name(), call, "no_such_name"],
    );
}

#[test]
fn a_refused_launch_names_the_region_and_the_next_works() {
    let kernel = device().build(&add(), "my_region").unwrap();
    let threads = 1 << 16;
    let words = upload(&vec![0; threads]);
    let arguments = [Argument::Buffer(&words), Argument::Scalar(&[0; 4])];
    // SAFETY: there is a word for each thread.
    let refusal = unsafe { device().launch(&kernel, &arguments, line(1, threads as u32)) };
    let call = match device().plugin() {
        "LEVEL0" => "zeKernelSetGroupSize failed with ZE_",
        _ => "Kernel failed with C",
    };
    assert_contains(
        &refusal.unwrap_err().to_string(),
        &["my_region", "65536", call],
    );
    launch_add(&kernel, &words, 2);
    assert!(download(&words) == vec![2; threads]);
}
