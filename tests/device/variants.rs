//! Interop's properties, `declare_variant`, `dispatch` and `declare_simd`.

use omp_offload::prelude::*;

use crate::data_support::*;

#[test]
fn interop_describes_the_device() {
    use InteropProperty::*;
    let host = Interop::init(omp_get_initial_device()).unwrap();
    assert_eq!(
        omp_get_interop_ptr(&host, Targetsync),
        Err(InteropRc::Empty)
    );
    assert!(omp_get_interop_rc_desc(&host, InteropRc::Empty).contains("host"));
    assert_eq!(omp_get_interop_name(&host, DeviceContext), "device_context");
    assert_eq!(omp_get_interop_type_desc(&host, FrId), None);
    assert_eq!(omp_get_num_interop_properties(&host), 0);
    for device in omp_offload::devices() {
        let interop = &Interop::init(device.number).unwrap();
        if device.plugin == "CHECK" {
            assert_eq!(omp_get_interop_int(interop, FrId), Err(InteropRc::Empty));
            continue;
        }
        let (id, name, queue, platform) = match device.plugin {
            "CUDA" => (2, "cuda_driver", "CUstream", Some(InteropRc::NoValue)),
            "LEVEL0" => (6, "level_zero", "ze_command_list_handle_t", None),
            _ => (3, "opencl", "cl_command_queue", None),
        };
        assert_eq!(omp_get_interop_int(interop, FrId), Ok(id));
        assert_eq!(omp_get_interop_int(interop, DeviceNum), Ok(device.number));
        assert_eq!(omp_get_interop_str(interop, FrName), Ok(name));
        assert_eq!(omp_get_interop_str(interop, DeviceName), Ok(&*device.name));
        assert_eq!(omp_get_interop_type_desc(interop, Targetsync), Some(queue));
        assert_eq!(omp_get_interop_ptr(interop, Platform).err(), platform);
        assert!(
            !omp_get_interop_ptr(interop, DeviceContext)
                .unwrap()
                .is_null()
        );
        assert_eq!(
            omp_get_interop_int(interop, Targetsync),
            Err(InteropRc::TypePtr)
        );
        assert_eq!(
            omp_get_interop_ptr(interop, VendorName),
            Err(InteropRc::TypeStr)
        );
        assert_eq!(
            omp_get_interop_str(interop, Vendor),
            Err(InteropRc::TypeInt)
        );
        assert_eq!(omp_get_num_interop_properties(interop), 1);
    }
}

#[declare_variant(dispatched, match(construct = dispatch))]
#[declare_variant(long, match(construct = {dispatch}, user = {condition(text.len() > 20)}))]
#[declare_variant(on_device, match(construct = {target_variant_dispatch}, device = {kind(nohost)}))]
fn which(text: &str) -> String {
    format!("base{} {text}", omp_get_default_device())
}

fn dispatched(text: &str) -> String {
    format!("host {text}")
}

fn long(_: &str) -> String {
    "long".into()
}

fn on_device(text: &str) -> String {
    format!("device {text}")
}

#[test]
#[offload]
fn a_dispatch_calls_the_most_particular_variant() {
    let (host, here) = (omp_get_initial_device(), by_memory("device", "host"));
    let mut got = #[omp(dispatch)]
    which(&which("x"));
    assert_eq!(got, format!("{here} base0 x"));
    #[omp(target_variant_dispatch, device(host), nowait)]
    got = which("x");
    assert_eq!(got, "host x");
    #[omp(dispatch, novariants(false))]
    got = which("more than twenty letters");
    assert_eq!(got, "long");
    #[omp(dispatch, device(host), novariants(true))]
    got = which("x");
    assert_eq!(got, format!("base{host} x"));
    #[omp(dispatch, nocontext(true))]
    got = which("x");
    assert_eq!([got, which("x")], ["base0 x"; 2]);
}

struct Finder;

impl Finder {
    #[declare_variant(Self::on_device, match(construct = dispatch), adjust_args(need_device_ptr: a), append_args(interop(targetsync)))]
    fn find(&self, a: &mut [i32]) -> Option<(DevicePtr, bool)> {
        a[0] = 0;
        None
    }

    fn on_device(&self, a: DevicePtr, interop: &Interop) -> Option<(DevicePtr, bool)> {
        Some((
            a,
            omp_get_interop_int(interop, InteropProperty::FrId).is_ok(),
        ))
    }
}

#[test]
#[offload]
fn a_variant_gets_device_pointers_and_interop() {
    let a = &mut [-1; 4][..];
    let find = |a: &mut [i32]| {
        #[omp(dispatch, depend(inout: a))]
        Finder.find(a)
    };
    assert_refused_on_device(&["variants.rs", "`find` needs `a`", "target_data"], || {
        _ = find(a)
    });
    #[target_data(map(to = a))]
    {
        let expected = omp_get_mapped_ptr(&a[1..], 0).zip(Some(by_memory(!is_checked(), false)));
        assert_eq!(find(&mut a[1..]), expected);
    }
}

#[declare_variant(never, match(construct = dispatch, user = {condition(false)}), adjust_args(need_device_ptr: source, target))]
fn copy(source: &[i32], target: &mut [i32]) {
    target[0] += source[0];
}

fn never(_: DevicePtr, _: DevicePtr) {}

#[test]
#[offload]
fn a_base_function_never_reads_stale_data() {
    let (mut a, mut b) = ([1], [2]);
    #[target_data(map(tofrom = a, b))]
    {
        add(&mut b, 10);
        #[omp(dispatch)]
        copy(&a, &mut b);
        assert_eq!(seen(&b), [13]);
        add(&mut a, 10);
        assert_refused_on_device(&["`source`", "target_update!"], || {
            #[omp(dispatch)]
            copy(&a, &mut b);
        });
    }
}

#[declare_target]
#[declare_variant(thrice, match(device = {kind(nohost)}))]
#[declare_variant(negated, match(construct = {dispatch}))]
#[declare_simd(simdlen(8), linear(x: 1), notinbranch)]
fn scale(x: i32) -> i32 {
    2 * x
}

#[declare_target]
fn thrice(x: i32) -> i32 {
    3 * x
}

fn negated(x: i32) -> i32 {
    -x
}

#[test]
#[offload]
fn device_code_calls_the_variant_for_devices() {
    let mut a = [1, 2];
    #[target(teams, distribute, parallel_for, simd)]
    for i in 0..2 {
        a[i] = scale(a[i]);
    }
    let dispatched = #[omp(dispatch)]
    scale(1);
    assert_eq!(
        (a, scale(1), dispatched),
        (by_memory([3, 6], [2, 4]), 2, -1)
    );
}

#[declare_variant(Some, match(construct = dispatch), adjust_args(need_device_ptr: _buffer))]
fn place_of(_buffer: &DeviceBuffer<i32>) -> Option<DevicePtr> {
    None
}

#[test]
#[offload]
fn a_variant_gets_device_memory_only_where_it_is() {
    let buffer = omp_target_alloc(4, 0).unwrap();
    let find = |device| {
        #[omp(dispatch, device(device), depend(in: buffer))]
        place_of(&buffer)
    };
    assert_eq!(
        find(0),
        buffer.device_ptr().ok().filter(|place| place.bytes == 16)
    );
    assert_refused_on_device(&["`_buffer` is memory of device 0"], || {
        _ = find(omp_get_initial_device())
    });
}
