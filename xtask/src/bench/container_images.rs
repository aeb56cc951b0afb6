//! The rows for container images.

use super::case::{Case, Group, Growth, Job, Peer, Run};
use super::workloads::Workload;

/// Unpacks the thinned image, in which only one GPU's code may be left.
const CHECK: &str = "umoci raw unpack --image out/image:app out/tree
    $FATBUNDLE list --json out/tree > listed
    [ \"$(jq -r '[.files[].images[].target] | unique[]' listed)\" = sm_90 ]";

/// Returns the row that compares fatbundle with unpacking an image and packing it again.
///
/// The peer thins the tree in between, so that both pack the same bytes.
pub fn cases() -> Group<Case> {
    let by_umoci = "sh -c \"cp -al image out/image &&
        umoci unpack --image out/image:app out/bundle &&
        $FATBUNDLE thin out/bundle/rootfs --for sm_90 -o out/bundle/rootfs &&
        umoci repack --image out/image:app out/bundle\"";
    let job = thin_job(3, 1);
    let case = Case {
        name: "thin --for",
        workload: job.workload,
        ours: job.run,
        peers: vec![Peer::new("umoci unpack and repack", by_umoci, CHECK)],
        floor: None,
        aim: 2.0,
        most_mib: 256,
    };
    Group::new("container image", vec![case])
}

/// Returns the rows that show how memory grows with the layers and their bytes.
pub fn growths() -> Group<Growth> {
    let rows = vec![
        growth("thin, layers", thin_job(10, 1)),
        growth("thin, bytes of a layer", thin_job(1, 10)),
    ];
    Group::new("container image", rows)
}

fn growth(name: &'static str, tenfold: Job) -> Growth {
    Growth {
        name,
        base: thin_job(1, 1),
        tenfold,
        most_mib: Some(256),
    }
}

fn thin_job(layers: usize, copies: usize) -> Job {
    Job {
        workload: Workload::ContainerImage { layers, copies },
        run: Run::new("$FATBUNDLE thin image --for sm_90 -o out/image", CHECK),
    }
}
