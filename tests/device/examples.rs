//! Every example's own check. `matmul` reads the command line, so the scripts run it.

macro_rules! examples {
    ($($name:ident $path:literal)*) => {$(
        #[path = $path]
        pub mod $name;

        #[test]
        fn $name() {
            $name::main();
        }
    )*};
}

examples! {
    alignment "../../examples/alignment.rs"
    fft "../../examples/fft.rs"
    heat "../../examples/heat.rs"
    jacobi "../../examples/jacobi.rs"
    lattice_boltzmann "../../examples/lattice_boltzmann.rs"
    maths "../../examples/maths.rs"
    nbody "../../examples/nbody.rs"
    option_pricing "../../examples/option_pricing.rs"
    page_rank "../../examples/page_rank.rs"
    path_tracer "../../examples/path_tracer.rs"
    ray_tracer "../../examples/ray_tracer.rs"
    tiled_matmul "../../examples/tiled_matmul.rs"
    transformer "../../examples/transformer.rs"
}
