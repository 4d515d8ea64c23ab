use omp_compiler::{Code, FpModel, Geometry, Module};

use super::registry::Registry;
use super::*;
use crate::base::error::assert_says;
use crate::base::settings::{DeviceType, Offload, PluginChoice};
use crate::hal::mock::{MEMORY_BYTES, Mock};
use crate::hal::{Adapters, Plugin};

const ONE_THREAD: Geometry = Geometry {
    groups: [1; 3],
    group_size: [1; 3],
};

fn open(number: usize, mock: &Mock, cache: &tempfile::TempDir) -> &'static Device {
    let settings = Settings {
        cache_dir: Some(cache.path().into()),
        ..Settings::default()
    };
    Box::leak(Box::new(Device::new(
        number,
        "MOCK",
        Box::new(mock.clone()),
        &settings,
    )))
}

pub(crate) fn fixture() -> (Mock, &'static Device, tempfile::TempDir) {
    let (mock, cache) = (Mock::gpu("A"), tempfile::tempdir().unwrap());
    let device = open(0, &mock, &cache);
    (mock, device, cache)
}

fn module(source: &str, fp_model: FpModel) -> Module {
    Module {
        entry: "k".into(),
        code: Code::OpenClC(source.into()),
        fp_model,
        dynamic_local_bytes: 0,
    }
}

fn launch(
    device: &Device,
    kernel: &Kernel,
    arguments: &[Argument<'_>],
    geometry: Geometry,
) -> Result<()> {
    // SAFETY: the mock runs nothing.
    unsafe { device.launch(kernel, arguments, geometry) }
}

#[test]
fn a_loop_allocates_only_in_its_first_pass() {
    let (mock, device, _cache) = fixture();
    for _ in 0..10 {
        let _buffers = [0, 1000, 1000, 50_000].map(|bytes| device.allocate(bytes).unwrap());
    }
    assert_eq!(mock.state().allocations, 4);
}

#[test]
fn the_pool_gives_memory_back_before_there_is_none() {
    let (mock, device, _cache) = fixture();
    drop(device.allocate(MEMORY_BYTES / 4).unwrap());
    // Another program's, which the pool cannot know of.
    mock.state().live.insert(u64::MAX, MEMORY_BYTES / 2);
    let _rest = device.allocate(MEMORY_BYTES / 2).unwrap();
    assert_eq!(mock.state().live.len(), 2);
    assert_says(
        device.allocate(5),
        &["5 bytes", "device 0 (A, MOCK)", "out of memory"],
    );
    assert_says(
        device.allocate(2 * MEMORY_BYTES),
        &["at most 1048576 bytes"],
    );
}

#[test]
fn the_pool_gives_memory_back_to_a_launch_that_lacks_it() {
    let (mock, device, _cache) = fixture();
    let kernel = device.build(&module("", FpModel::Fast), "region").unwrap();
    drop(device.allocate(MEMORY_BYTES / 4).unwrap());
    mock.state().failure = Some(Error::new("no room for stacks").out_of_memory_if(true));
    launch(device, &kernel, &[], ONE_THREAD).unwrap();
    let state = mock.state();
    assert_eq!((state.live.len(), state.commands), (0, 2));
}

#[test]
fn the_pool_keeps_less_of_an_integrated_gpus_memory() {
    let kept = [false, true].map(|is_integrated| {
        let (mut mock, cache) = (Mock::gpu("A"), tempfile::tempdir().unwrap());
        mock.description.is_integrated = is_integrated;
        let device = open(0, &mock, &cache);
        drop([(); 8].map(|()| device.allocate(MEMORY_BYTES / 8).unwrap()));
        mock.state().live.values().sum::<usize>()
    });
    assert_eq!(kept, [MEMORY_BYTES / 2, MEMORY_BYTES / 4]);
}

#[test]
fn a_failed_command_names_the_device_and_the_next_works() {
    let (mock, device, _cache) = fixture();
    let buffer = device.allocate(8).unwrap();
    mock.state().failure = Some(Error::new("bus error"));
    assert_says(
        device.write(&buffer, 0, &[1]),
        &["device 0 (A, MOCK)", "bus error"],
    );
    device.write(&buffer, 0, &[1]).unwrap();
}

#[test]
fn empty_and_bad_commands_never_reach_the_driver() {
    let (mock, device, cache) = fixture();
    let other = open(1, &mock, &cache);
    let buffer = device.allocate(8).unwrap();
    let kernel = device.build(&module("", FpModel::Fast), "region").unwrap();
    device.write(&buffer, 8, &[]).unwrap();
    launch(
        device,
        &kernel,
        &[],
        Geometry {
            groups: [4, 0, 1],
            ..ONE_THREAD
        },
    )
    .unwrap();
    assert_says(device.write(&buffer, 7, &[0; 2]), &["2 bytes at offset 7"]);
    assert_says(device.zero(&buffer, usize::MAX, 2), &["do not fit"]);
    assert_says(other.read(&buffer, 0, &mut [0]), &["was used on device 1"]);
    assert_says(
        launch(other, &kernel, &[], ONE_THREAD),
        &["region", "built for device 0"],
    );
    let foreign = other.allocate(8).unwrap();
    assert_says(
        launch(device, &kernel, &[Argument::Buffer(&foreign)], ONE_THREAD),
        &["was used on device 0"],
    );
    assert_eq!(mock.state().commands, 0);
}

#[test]
fn the_cache_is_keyed_by_the_code_its_model_the_device_and_the_driver() {
    let (mock, device, cache) = fixture();
    let first = module("a", FpModel::Fast);
    let (mut renamed, mut updated) = (mock.clone(), mock.clone());
    renamed.description.name = "B".into();
    updated.description.driver = "mock 2".into();
    let builds = [
        (device, &first),
        (device, &module("b", FpModel::Fast)),
        (device, &module("a", FpModel::Precise)),
        (open(0, &renamed, &cache), &first),
        (open(0, &updated, &cache), &first),
    ];
    for (device, module) in builds.iter().chain(&builds) {
        device.build(module, "region").unwrap();
    }
    let state = mock.state();
    assert_eq!((state.compiles, state.loads), (5, 5));
}

#[test]
fn a_binary_that_the_driver_refuses_is_rebuilt() {
    let (mock, device, _cache) = fixture();
    mock.state().refuses_binaries = true;
    for _ in 0..2 {
        device.build(&module("a", FpModel::Fast), "region").unwrap();
    }
    assert_eq!(mock.state().compiles, 2);
}

fn card(name: &str, uuid: Option<u8>, driver: &str, class: DeviceClass) -> Box<dyn Adapter> {
    let mut mock = Mock::gpu(name);
    mock.description.uuid = uuid.map(|byte| [byte; 16]);
    mock.description.driver = driver.into();
    mock.description.target = mock.description.target.with(|it| it.class = class);
    Box::new(mock)
}

fn twin_cards(_: &Settings) -> Result<Adapters> {
    Ok([1, 2]
        .map(|uuid| card("Green", Some(uuid), "cuda", DeviceClass::Gpu))
        .into())
}

fn everything(_: &Settings) -> Result<Adapters> {
    Ok(vec![
        card("Green", Some(2), "opencl", DeviceClass::Gpu),
        card("Green", None, "old opencl", DeviceClass::Gpu),
        card("Blue", None, "blue", DeviceClass::Gpu),
        card("Blue", None, "blue", DeviceClass::Gpu),
        card("Cores", None, "cores", DeviceClass::Cpu),
    ])
}

fn machine(
    cuda: fn(&Settings) -> Result<Adapters>,
    opencl: fn(&Settings) -> Result<Adapters>,
    settings: &Settings,
) -> Registry {
    let plugins = [
        Plugin {
            name: "CUDA",
            choice: PluginChoice::Cuda,
            discover: cuda,
        },
        Plugin {
            name: "OPENCL",
            choice: PluginChoice::OpenCl,
            discover: opencl,
        },
    ];
    Registry::discover(&plugins, settings)
}

fn listing(settings: Settings) -> Vec<String> {
    let devices = machine(twin_cards, everything, &settings).devices;
    devices
        .iter()
        .map(|device| format!("{} {}", device.plugin(), device.name()))
        .collect()
}

#[test]
fn every_gpu_is_listed_once_through_its_best_plugin() {
    assert_eq!(
        listing(Settings::default()),
        ["CUDA Green", "CUDA Green", "OPENCL Blue", "OPENCL Blue"]
    );
}

#[test]
fn discrete_cards_come_before_integrated_ones_and_cpus_last() {
    fn integrated(_: &Settings) -> Result<Adapters> {
        let mut mock = Mock::gpu("Small");
        mock.description.is_integrated = true;
        Ok(vec![Box::new(mock)])
    }
    // The second driver doesn't say that the small one is integrated.
    fn all(_: &Settings) -> Result<Adapters> {
        Ok(vec![
            card("Cores", None, "cores", DeviceClass::Cpu),
            card("Small", None, "opencl", DeviceClass::Gpu),
            card("Red", None, "red", DeviceClass::Gpu),
        ])
    }
    let settings = Settings {
        device_type: DeviceType::All,
        ..Settings::default()
    };
    let devices = machine(integrated, all, &settings).devices;
    assert_eq!(
        Vec::from_iter(devices.iter().map(Device::to_string)),
        [
            "device 0 (Red, OPENCL)",
            "device 1 (Small, CUDA)",
            "device 2 (Cores, OPENCL)"
        ]
    );
}

#[test]
fn the_settings_narrow_the_listing() {
    let plugin = |choice| Settings {
        plugin: Some(choice),
        ..Settings::default()
    };
    let class = |device_type| Settings {
        device_type,
        ..Settings::default()
    };
    assert_eq!(
        listing(plugin(PluginChoice::OpenCl)),
        ["OPENCL Green", "OPENCL Blue", "OPENCL Blue"]
    );
    assert_eq!(listing(class(DeviceType::Cpu)), ["OPENCL Cores"]);
    assert_eq!(listing(class(DeviceType::All)).len(), 5);
    assert!(listing(plugin(PluginChoice::Host)).is_empty());
    assert!(
        listing(Settings {
            offload: Offload::Disabled,
            ..Settings::default()
        })
        .is_empty()
    );
}

#[test]
fn numbers_select_a_device_then_the_host_then_fail() {
    let settings = Settings {
        default_device: 2,
        offload: Offload::Mandatory,
        ..Settings::default()
    };
    let registry = machine(twin_cards, everything, &settings);
    let select = |number| {
        Ok(registry
            .select(&settings, "the device clause", number)?
            .map(Device::number))
    };
    assert_eq!(select(2), Ok(Some(2)));
    assert_eq!(select(0), Ok(Some(0)));
    assert_eq!(select(4), Ok(None));
    assert_says(
        select(5),
        &["device clause", "device 5", "highest number is 4"],
    );
    let settings = Settings {
        default_device: 9,
        ..Settings::default()
    };
    assert_says(
        registry.select(&settings, "OMP_DEFAULT_DEVICE", settings.default_device),
        &["OMP_DEFAULT_DEVICE"],
    );
}

#[test]
fn with_no_device_mandatory_says_what_each_plugin_found() {
    let select = |offload, plugin| {
        let settings = Settings {
            offload,
            plugin,
            ..Settings::default()
        };
        let only_a_cpu = |_: &Settings| Ok(vec![card("Cores", None, "cores", DeviceClass::Cpu)]);
        let registry = machine(
            |_| Err(Error::new("install a driver")),
            only_a_cpu,
            &settings,
        );
        Ok(registry
            .select(&settings, "OMP_DEFAULT_DEVICE", 0)?
            .map(Device::number))
    };
    assert_eq!(select(Offload::Default, None), Ok(None));
    assert_eq!(
        select(Offload::Mandatory, Some(PluginChoice::Host)),
        Ok(None)
    );
    let parts = [
        "MANDATORY",
        "CUDA: install a driver",
        "OPENCL: Cores is a CPU: set LIBOMPTARGET_DEVICETYPE=CPU",
    ];
    assert_says(select(Offload::Mandatory, None), &parts);
}

#[test]
#[cfg(feature = "testing")]
fn the_test_target_describes_a_cpu_as_a_gpu() {
    let settings = Settings {
        device_type: DeviceType::Cpu,
        test_target: vec![crate::base::settings::TestTarget::Gpu],
        ..Settings::default()
    };
    let devices = machine(twin_cards, everything, &settings).devices;
    assert_eq!(
        (devices[0].name(), devices[0].target().class),
        ("Cores", DeviceClass::Gpu)
    );
}
