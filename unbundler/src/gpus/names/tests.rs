//! Names as people write them, and as tools print them.

use fatbundle_format::gpu::Gpu;

use crate::Context;
use crate::gpus::GpuList;

fn joined(gpus: &[Gpu]) -> String {
    let names: Vec<String> = gpus.iter().map(Gpu::to_string).collect();
    names.join(" ")
}

/// Returns the GPUs in `text`, or else the message of its refusal.
fn read(text: &str) -> String {
    match GpuList::parse(&Context::default(), &[text]) {
        Ok(list) => joined(&list.gpus),
        Err(refusal) => format!("refused: {refusal}"),
    }
}

fn assert_read(cases: &[(&str, &str)]) {
    let mut wrong = Vec::new();
    for (text, gpus) in cases {
        for text in [
            text.to_string(),
            text.replace('\n', "\r\n"),
            text.to_uppercase(),
        ] {
            if read(&text) != *gpus {
                wrong.push(format!("{text:?} is {:?}, not {gpus}", read(&text)));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn assert_refused(cases: &[(&str, &str)]) {
    for (text, words) in cases {
        let said = read(text);
        assert!(
            said.starts_with("refused") && said.contains(words),
            "{text}: {said}"
        );
    }
}

#[test]
fn one_gpu_has_many_names() {
    for name in [
        "sm_89",
        "8.9",
        "89",
        "RTX 4090",
        "rtx4090",
        "4090",
        "4070ti",
        "l40s",
        "Ada",
        "NVIDIA Ada",
    ] {
        assert_read(&[(name, "sm_89")]);
    }
}

#[test]
fn nvidias_products_go_by_the_names_of_its_driver() {
    assert_read(&[
        ("NVIDIA H100 80GB HBM3", "sm_90"),
        ("NVIDIA A100-SXM4-80GB MIG 1g.10gb", "sm_80"),
        ("A100 80 GB", "sm_80"),
        ("Tesla V100S-PCIE-32GB", "sm_70"),
        ("Tesla K40m", "sm_35"),
        ("NVIDIA GH200 144G HBM3e", "sm_90"),
        ("NVIDIA H20-3e", "sm_90"),
        ("NVIDIA B300 SXM6 AC", "sm_103"),
        ("NVIDIA GB10", "sm_121"),
        ("NVIDIA A10-24Q", "sm_86"),
        ("GRID A100D-40C", "sm_80"),
        ("NVIDIA GeForce RTX 4070 Ti SUPER", "sm_89"),
        ("NVIDIA GeForce RTX 5090 D v2", "sm_120"),
        ("NVIDIA GeForce RTX 3050 Laptop GPU", "sm_86"),
        ("NVIDIA GeForce RTX 3050 A Laptop GPU", "sm_89"),
        ("NVIDIA GeForce RTX 2050", "sm_86"),
        ("GeForce RTX 2070 with Max-Q Design", "sm_75"),
        ("NVIDIA GeForce MX450", "sm_75"),
        (
            "NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition",
            "sm_120",
        ),
        ("NVIDIA RTX PRO 2000 Blackwell", "sm_120"),
        ("NVIDIA RTX 4000 SFF Ada Generation", "sm_89"),
        ("Quadro RTX 4000", "sm_75"),
        ("NVIDIA RTX A4000", "sm_86"),
        ("NVIDIA T1000 8GB", "sm_75"),
        ("Orin (nvgpu)", "sm_87"),
        ("NVIDIA Thor", "sm_110"),
    ]);
}

#[test]
fn amds_and_intels_products_go_by_the_names_of_their_drivers() {
    assert_read(&[
        ("AMD Instinct MI250X/MI250", "gfx90a"),
        ("AMD Instinct MI300X VF", "gfx942"),
        ("AMD Radeon RX 7900 XTX", "gfx1100"),
        ("AMD Radeon RX 7700S", "gfx1102"),
        ("AMD Radeon RX 6800M", "gfx1031"),
        ("AMD Radeon RX 6750 GRE 10GB", "gfx1032"),
        ("AMD Radeon PRO W7900 Dual Slot", "gfx1100"),
        ("AMD Radeon 8060S Graphics", "gfx1151"),
        ("Intel(R) Data Center GPU Max 1550", "pvc"),
        ("Intel(R) Arc(TM) A770 Graphics", "acm_g10"),
        ("Intel® Arc™ Pro A40/A50 Graphics", "acm_g11"),
        ("Intel(R) Arc(TM) 140V GPU (16GB)", "lnl_m"),
        ("Intel(R) UHD Graphics 770", "adl_s"),
    ]);
}

#[test]
fn a_brand_tells_namesakes_apart() {
    assert_read(&[
        ("A40", "sm_86"),
        ("Intel A40", "acm_g11"),
        ("GeForce 840M", "sm_50"),
        ("Radeon 840M", "gfx1152"),
    ]);
}

#[test]
fn the_lists_of_build_systems_can_be_pasted() {
    assert_read(&[
        (
            "7.5;8.0 8.6 9.0a 12.0+PTX",
            "sm_75 sm_80 sm_86 sm_90 sm_120",
        ),
        ("75-real;90a-real;100f;90-virtual;", "sm_75 sm_90 sm_100"),
        ("export TORCH_CUDA_ARCH_LIST=\"8.0 9.0\"", "sm_80 sm_90"),
        (
            "gfx90a:xnack+;gfx942:xnack-:sramecc+",
            "gfx90a:xnack+ gfx942:sramecc+:xnack-",
        ),
        ("--offload-arch=gfx1100 -arch=sm_80", "gfx1100 sm_80"),
        (
            "a100 90a rtx 3090 pvc mi250x\n",
            "sm_80 sm_90 sm_86 pvc gfx90a",
        ),
        ("gfx12-generic", "gfx1200 gfx1201"),
    ]);
}

#[test]
fn only_the_code_of_a_gencode_option_asks_for_ptx() {
    let options =
        "-gencode arch=compute_80,code=sm_80 -gencode=arch=compute_90,code=[sm_90,compute_90]";
    let list = GpuList::parse(&Context::default(), &[options]).unwrap();
    assert_eq!(joined(&list.gpus), "sm_80 sm_90");
    assert_eq!(joined(&list.with_ptx), "sm_90");
}

#[test]
fn a_generation_has_no_tegra_unless_it_asks_for_that() {
    assert_read(&[
        ("Ampere", "sm_80 sm_86"),
        ("Ampere+Tegra", "sm_87"),
        ("Blackwell", "sm_100 sm_103 sm_120 sm_121"),
        ("Blackwell+Tegra", "sm_110"),
        ("Rubin", "sm_107"),
        ("Kepler+Tesla", "sm_37"),
    ]);
}

#[test]
fn nvidia_smi_can_be_pasted() {
    let table = "\
| NVIDIA-SMI 550.54.15   Driver Version: 550.54.15   CUDA Version: 12.4     |
| GPU  Name                 Persistence-M | Bus-Id          Disp.A | Volatile Uncorr. ECC |
|   0  NVIDIA RTX 6000 Ada Gene...    Off |   00000000:01:00.0 Off |                  Off |
| 30%   33C    P8             21W /  300W |       1MiB /  49140MiB |      0%      Default |
|   1  Tesla T4                      WDDM |   00000000:02:00.0 Off |                    0 |
|    0   N/A  N/A      1234      C   python                                        400MiB |";
    assert_read(&[
        (table, "sm_89 sm_75"),
        (
            "GPU 0: NVIDIA H200 (UUID: GPU-5d5b)\n  MIG 1g.18gb Device 0: (UUID: MIG-1)",
            "sm_90",
        ),
        (
            "    Product Name      : NVIDIA L4\n    Product Brand : NVIDIA",
            "sm_89",
        ),
        ("compute_cap\n8.9\n8.9\n", "sm_89"),
        (
            "index, name, memory.total [MiB]\n0, NVIDIA A10G, 23028 MiB",
            "sm_86",
        ),
        ("name, compute_cap\nNVIDIA Graphics Device, 10.0", "sm_100"),
    ]);
}

#[test]
fn amds_tools_can_be_pasted() {
    let rocminfo = "\
  Name:                    AMD EPYC 7763 64-Core Processor
  Marketing Name:          AMD EPYC 7763 64-Core Processor
  Name:                    gfx942
  Marketing Name:          AMD Instinct MI300X
      Name:                    amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-
      Name:                    amdgcn-amd-amdhsa--gfx9-4-generic:sramecc+:xnack-";
    let products = "Marketing Name: AMD Ryzen 7 7840U w/ Radeon 780M Graphics\n\
                    Marketing Name: AMD Radeon RX 7600";
    assert_read(&[
        (rocminfo, "gfx942:sramecc+:xnack-"),
        (products, "gfx1102"),
        ("  Name:     gfx1100", "gfx1100"),
        (
            "amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-",
            "gfx90a:sramecc+:xnack-",
        ),
        ("gfx000\ngfx90a", "gfx90a"),
    ]);
}

#[test]
fn sycl_ls_can_be_pasted() {
    let recent = "\
[level_zero:gpu][level_zero:0] Intel(R) oneAPI Unified Runtime over Level-Zero, Intel(R) Arc(TM) Graphics 20.4.4 [1.6.31]
[opencl:cpu][opencl:0] Intel(R) OpenCL, Intel(R) Core(TM) Ultra 7 258V OpenCL 3.0 (Build 0) [2024.18]
[opencl:gpu][opencl:1] Intel(R) OpenCL Graphics, Intel(R) Arc(TM) Graphics OpenCL 3.0 NEO  [24.39]
[cuda:gpu][cuda:0] NVIDIA CUDA BACKEND, NVIDIA A100-PCIE-40GB 8.0 [CUDA 12.2]";
    let older = "[ext_oneapi_level_zero:gpu:0] Intel(R) Level-Zero, Intel(R) Data Center GPU Max 1100 1.3 [1.3.26]";
    let opencl = "[opencl:gpu:2] Intel(R) OpenCL Graphics, Intel(R) Arc(TM) A380 Graphics OpenCL 3.0 NEO  [23.22]";
    assert_read(&[(recent, "lnl_m sm_80"), (older, "pvc"), (opencl, "acm_g11")]);
}

#[test]
fn pytorch_can_be_pasted() {
    let cuda =
        "_CudaDeviceProperties(name='NVIDIA H100 PCIe', major=9, minor=0, total_memory=80995MB)";
    let hip = "_CudaDeviceProperties(name='AMD Radeon Graphics', major=11, minor=0, gcnArchName='gfx1100')";
    let xpu =
        "_XpuDeviceProperties(name='Intel(R) Graphics', driver_version='1.6.33', version='20.1.0')";
    assert_read(&[
        (cuda, "sm_90"),
        (hip, "gfx1100"),
        (xpu, "bmg_g21"),
        ("['sm_80', 'sm_90', 'compute_90']", "sm_80 sm_90"),
        ("(12, 0)", "sm_120"),
        ("[(8, 0), (8, 9)]", "sm_80 sm_89"),
        (
            "GPU models and configuration: \nGPU 0: NVIDIA L40S\nGPU 1: Tesla T4",
            "sm_89 sm_75",
        ),
        (
            "GPU models and configuration: AMD Radeon Graphics (gfx1151)",
            "gfx1151",
        ),
    ]);
}

#[test]
fn an_architecture_after_the_tables_is_taken() {
    assert_read(&[
        ("sm_130 14.0 122a-real", "sm_130 sm_140 sm_122"),
        ("gfx1202 gfx1400:xnack-", "gfx1202 gfx1400:xnack-"),
        ("intel_gpu_40_1_4", "40.1.0"),
    ]);
}

#[test]
fn what_could_mean_two_things_is_refused() {
    assert_refused(&[
        ("12", "12.0"),
        ("9", "9.0"),
        ("12.4", "release of CUDA"),
        ("12040", "no GPU"),
        ("580", "no GPU"),
        ("550.54.15", "no GPU"),
        ("1030", "no GPU"),
        ("sm_890", "no GPU"),
        ("RTX 4000", "sm_75 (Quadro RTX 4000"),
        ("RX 6750 GRE", "several GPUs"),
        ("Intel(R) Iris(R) Xe Graphics", "adl_p"),
        ("AMD Radeon Graphics", "no GPU"),
        ("gfx000", "no GPU"),
    ]);
}

#[test]
fn an_unknown_name_gets_suggestions() {
    assert_refused(&[
        ("sm_98", "sm_89"),
        ("h1000", "did you mean H100"),
        ("gfx90b", "gfx90a"),
        ("gfx90a:xnak+", "gfx90a"),
        ("h100 nvidia a1000000", "a1000000"),
        (" ", "sm_89"),
    ]);
}
