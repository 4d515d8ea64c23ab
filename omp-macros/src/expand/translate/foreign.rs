//! The free functions of other crates that the runtime's `library::foreign` has. A name only picks
//! the description to try. The runtime confirms that the path means that crate's function.

/// Each is there with an `f` after it too.
const LIBM: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp \
    exp10 exp2 expm1 fabs fdim floor fma fmax fmin fmod frexp hypot ilogb ldexp lgamma log log10 log1p \
    log2 modf nextafter pow remainder rint round roundeven scalbn sin sincos sinh sqrt tan tanh tgamma \
    trunc";

const GLAM: &str = "vec2 vec3 vec3a vec4 dvec2 dvec3 dvec4 ivec2 ivec3 ivec4 uvec2 uvec3 uvec4 bvec2 \
    bvec3 bvec4 quat dquat mat2 mat3 mat3a mat4 dmat2 dmat3 dmat4";

pub fn has_function(name: &str) -> bool {
    let is_in = |list: &str, name: &str| list.split(' ').any(|own| own == name);
    let in_libm = is_in(LIBM, name)
        || name
            .strip_suffix('f')
            .is_some_and(|double| is_in(LIBM, double))
        || ["lgamma_r", "lgammaf_r"].contains(&name);
    (cfg!(feature = "libm") && in_libm) || (cfg!(feature = "glam") && is_in(GLAM, name))
}

/// Whether it is the name of a type of another crate that is `DeviceCopy`.
pub fn has_type(name: &str) -> bool {
    let is_made = GLAM.split(' ').any(|own| own.eq_ignore_ascii_case(name));
    cfg!(feature = "glam") && (is_made || name == "glam")
}
