//! The diagnosis as JSON.

use fatbundle_format::Name;
use fatbundle_format::gpu::Gpu;
use fatbundle_unbundler::Finding;
use fatbundle_unbundler::doctor::{
    Diagnosis, Distribution, DistributionOnGpu, Holder, InstalledTwice, Owner, SharedKernels,
};
use fatbundle_unbundler::verify::Outcome;
use serde_json::{Value, json};

use crate::commands::report::{SCHEMA, json_name, json_path};

/// Returns the whole report.
pub fn report(diagnosis: &Diagnosis) -> Value {
    let machine = &diagnosis.machine;
    let mut error = Value::Null;
    if let Some(pasted) = &diagnosis.error {
        error = json!({
            "symptom": pasted.symptom.map(|symptom| symptom.name()),
            "holders": list(&diagnosis.holders, holder),
        });
    }
    json!({
        "schema": SCHEMA,
        "passed": diagnosis.passed(),
        "paths": list(&diagnosis.subjects, |path| json_name(&Name::of_path(path))),
        "gpus": list(&machine.gpus, Gpu::to_string),
        "cuda_driver": machine.cuda_driver.map(|driver| driver.release.to_string()),
        "overridden": list(&machine.overrides, |it| it.real.to_string()),
        "distributions": list(&diagnosis.distributions, distribution),
        "for_other_makers": list(&diagnosis.for_other_makers, owner),
        "installed_twice": list(&diagnosis.installed_twice, installed_twice),
        "shared_kernels": list(&diagnosis.shared_kernels, shared_kernels),
        "error": error,
    })
}

fn list<T, V: Into<Value>>(items: impl IntoIterator<Item = T>, convert: impl Fn(T) -> V) -> Value {
    items.into_iter().map(convert).collect()
}

fn owner(owner: &Owner) -> Value {
    json!({
        "name": json_name(&owner.name),
        "version": owner.version.as_ref().map(json_name),
    })
}

fn distribution(distribution: &Distribution) -> Value {
    let mut value = owner(&distribution.owner);
    value["gpus"] = list(&distribution.gpus, on_gpu);
    value["fix"] = distribution.advice().into();
    value
}

fn on_gpu(sum: &DistributionOnGpu) -> Value {
    let mut faults = Vec::new();
    for file in &sum.files {
        if let Some(finding) = &file.finding {
            let mut fault = cause(finding);
            fault["path"] = json_path(&file.path).into();
            faults.push(fault);
        }
    }
    json!({
        "gpu": sum.gpu.to_string(),
        "answer": sum.answer().name(),
        "passed": sum.outcome() == Outcome::Passed,
        "modules": sum.modules,
        "faults": faults,
    })
}

fn cause(finding: &Finding) -> Value {
    json!({"code": finding.code, "message": finding.message})
}

fn holder(holder: &Holder) -> Value {
    let mut value = owner(&holder.owner);
    value["path"] = json_path(&holder.path).into();
    value["kernels"] = list(&holder.kernels, json_name);
    value["causes"] = list(&holder.causes, cause);
    value
}

fn installed_twice(twice: &InstalledTwice) -> Value {
    let mut copies = Vec::new();
    for (package, path) in &twice.copies {
        let mut copy = owner(package);
        copy["path"] = json_path(path).into();
        copies.push(copy);
    }
    json!({"library": twice.library, "copies": copies})
}

fn shared_kernels(shared: &SharedKernels) -> Value {
    json!({
        "gpu": shared.gpu.to_string(),
        "lacking": json_path(&shared.lacking),
        "harmed": json_path(&shared.harmed),
        "kernels": list(&shared.kernels, json_name),
    })
}
