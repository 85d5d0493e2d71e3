use super::*;
use proptest::{collection, prelude::*, test_runner::RngSeed};

const ID: &str = "3f1c9a7be2d04856a1b2c3d4e5f60718293a4b5c6d7e8f90a1b2c3d4e5f60718";
const UID: &str = "7c9e6679-7425-40de-944b-e07fc1f90ae7";
const HASH: &str = "5d41402abc4b2a76b9719d911017c592";

/// `$X` and `$Y` are another container and another pod.
fn spelt(pattern: &str) -> String {
    (pattern.replace("$ID", ID).replace("$UID", UID).replace("$_UID", &UID.replace('-', "_")))
        .replace("$HASH", HASH)
        .replace("$X", &"e".repeat(64))
        .replace("$Y", "00000000-1111-2222-3333-444444444444")
}

const IN_PODS: [&str; 13] = [
    // containerd and cri-dockerd with cgroupfs, in each class of service
    "/kubepods/pod$UID/$ID",
    "/kubepods/burstable/pod$UID/$ID",
    "/kubepods/besteffort/pod$UID/$ID",
    "/kubepods/burstable/pod$UID/crio-$ID",
    "/kubepods.slice/kubepods-pod$_UID.slice/cri-containerd-$ID.scope",
    "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod$_UID.slice/docker-$ID.scope",
    "/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod$_UID.slice/crio-$ID.scope",
    // crun adds a level.
    "/kubepods.slice/kubepods-pod$_UID.slice/crio-$ID.scope/container",
    "/system.slice/containerd.service/kubepods-burstable-pod$_UID.slice:cri-containerd:$ID",
    "/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-pod$_UID.slice/cri-containerd-$ID.scope",
    // From another pod's cgroup namespace
    "/../../pod$UID/$ID",
    "/../../../besteffort/pod$UID/$ID",
    "/../../kubepods-burstable-pod$_UID.slice/cri-containerd-$ID.scope",
];

#[track_caller]
fn check(path: &str, own: &str, container_id: Option<&str>, pod_uid: Option<&str>) {
    for layout in ["0::PATH\n", "12:rdma:/\n4:cpu,cpuacct:PATH\n1:name=systemd:PATH\n0::/\n"] {
        let [theirs, own] = [path, own].map(|path| layout.replace("PATH", &spelt(path)));
        let found = Cgroups::parse_beside(theirs.as_bytes(), own.as_bytes());
        assert_eq!(found.container_id.as_deref(), container_id, "{path}");
        assert_eq!(found.pod_uid.as_deref(), pod_uid, "{path}");
    }
}

#[test]
fn every_runtime_and_driver_names_its_pod_and_container() {
    for path in IN_PODS {
        check(path, "/", Some(ID), Some(UID));
        check(path, "/kubepods/burstable/pod$Y/$X", Some(ID), Some(UID));
    }
    check("/kubepods/pod$UID/$ID", "/kubepods/pod$UID/$X", Some(ID), Some(UID));
    check("/kubepods/pod$UID/$ID", "/kubepods/pod$UID/$ID", Some(ID), Some(UID));
    check("/kubepods/burstable/pod$HASH/$ID", "/", Some(ID), Some(HASH));
    check("/kubepods.slice/kubepods-pod$HASH.slice/crio-$ID.scope", "/", Some(ID), Some(HASH));
}

#[test]
fn containers_outside_kubernetes_have_no_pod() {
    for path in [
        "/docker/$ID",
        "/default/$ID",
        "/system.slice/docker-$ID.scope",
        "/system.slice/nerdctl-$ID.scope",
        "/libpod_parent/libpod-$ID",
        "/machine.slice/machine-libpod_pod_$X.slice/libpod-$ID.scope/container",
        "/system.slice/shop.service/libpod-payload-$ID",
        "/user.slice/user-1000.slice/user@1000.service/user.slice/libpod-$ID.scope",
        "/../docker-$ID.scope",
    ] {
        check(path, "/", Some(ID), None);
    }
}

#[test]
fn monitors_and_services_are_no_containers() {
    check("/kubepods/pod$UID/crio-conmon-$ID", "/", None, Some(UID));
    check("/kubepods.slice/kubepods-pod$_UID.slice/crio-conmon-$ID.scope", "/", None, Some(UID));
    for path in [
        "/",
        "/machine.slice/libpod-conmon-$ID.scope",
        "/system.slice/docker.service",
        "/system.slice/run-docker-netns-$ID.mount",
        "/podcasts/docker-abc.scope",
    ] {
        check(path, "/", None, None);
    }
}

#[test]
fn a_node_that_is_a_container_is_looked_into_only_from_within() {
    for node in ["/docker/$X", "/user.slice/user@7.service/libpod-$X.scope", "/kubepods/pod$Y/$X"] {
        let path = format!("{node}/kubelet/kubepods/besteffort/pod$UID/$ID");
        check(&path, &format!("{node}/kubelet/kubepods/pod$HASH/$X"), Some(ID), Some(UID));
        check(&path, &format!("{node}/system.slice/agent.service"), Some(ID), Some(UID));
    }
    check("/docker/$ID/kubelet/kubepods/pod$UID/$X", "/system.slice/a.service", Some(ID), None);
}

#[test]
fn a_process_cannot_name_itself_into_a_pod() {
    for owner in ["/user.slice/user@1000.service", "/lxc.payload.a", "/machine.slice/m.scope"] {
        check(&format!("{owner}/kubepods/pod$Y/$ID"), "/", Some(ID), None);
    }
    check("/kubepods/pod$UID/unknown/pod$Y/$X", "/", None, Some(UID));
    let listing = spelt("13:name=mine:/kubepods/pod$Y/$X\n3:cpu:/kubepods/pod$UID/$ID\n0::/\n");
    let found = Cgroups::parse(listing.as_bytes());
    assert_eq!((found.pod_uid.as_deref(), found.paths.len()), (Some(UID), 3));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), ..Default::default() })]

    #[test]
    fn cgroups_that_a_container_makes_change_nothing(
        path in proptest::sample::select(&IN_PODS[..]),
        below in collection::vec(
            r"kubepods|pod\$Y|\$X|crio-\$X\.scope|a-pod\$HASH\.slice(:b:\$X)?|[^/\n]{1,9}",
            1..5,
        ),
    ) {
        check(&format!("{path}/{}", below.join("/")), "/kubepods/pod$Y/$X", Some(ID), Some(UID));
    }
}
