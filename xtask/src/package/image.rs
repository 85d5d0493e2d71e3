//! An OCI image of one layer, in an archive that older Docker engines can load too.

use super::{
    Binary, NAME, SUMMARY, VERSION,
    tree::{CREATED, Tree, gzip, sha256},
};
use anyhow::Result;
use serde_json::{Value, json};
use std::{
    fs,
    path::{Path, PathBuf},
};

pub fn build(binary: &Binary) -> Result<PathBuf> {
    // deploy/Dockerfile copies this folder.
    let root = Tree::new("image-root")?;
    binary.install(&root, "usr")?;
    let layout = Tree::new("image")?;
    let layer = layout.place("layer.tar")?;
    root.tar(&["usr"], &layer)?;

    let platform = json!({"os": "linux", "architecture": binary.architecture()});
    let mut config = platform.clone();
    config["created"] = CREATED.into();
    config["history"] = json!([{"created": CREATED, "created_by": "cargo xtask image"}]);
    config["rootfs"] =
        json!({"type": "layers", "diff_ids": [format!("sha256:{}", sha256(&layer)?)]});
    config["config"] = json!({
        "Entrypoint": ["/usr/bin/agent"],
        "Env": ["PATH=/usr/bin"],
        "Labels": {
            "org.opencontainers.image.title": NAME,
            "org.opencontainers.image.description": SUMMARY,
            "org.opencontainers.image.version": VERSION,
        },
    });
    let config = add_json(&layout, &config, "config.v1+json")?;
    let layer = add_blob(&layout, &gzip(&layer)?, "layer.v1.tar+gzip")?;
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": media_type("manifest.v1+json"),
        "config": config.descriptor,
        "layers": [layer.descriptor],
    });
    let mut manifest = add_json(&layout, &manifest, "manifest.v1+json")?.descriptor;
    manifest["platform"] = platform;
    manifest["annotations"] = json!({
        // What a kubelet makes of the short name.
        "io.containerd.image.name": format!("docker.io/library/{NAME}:{VERSION}"),
        "org.opencontainers.image.ref.name": VERSION,
    });

    let index = json!({
        "schemaVersion": 2,
        "mediaType": media_type("index.v1+json"),
        "manifests": [manifest],
    });
    let for_docker = json!([{
        "Config": config.path,
        "Layers": [layer.path],
        "RepoTags": [format!("{NAME}:{VERSION}")],
    }]);
    layout.write("index.json", index.to_string())?;
    layout.write("manifest.json", for_docker.to_string())?;
    layout.write("oci-layout", json!({"imageLayoutVersion": "1.0.0"}).to_string())?;
    let archive = binary.folder.join(format!("{NAME}-{VERSION}-{}-image.tar", binary.machine));
    layout.tar(&["oci-layout", "index.json", "manifest.json", "blobs"], &archive)?;
    Ok(archive)
}

struct Blob {
    path: String,
    descriptor: Value,
}

fn media_type(kind: &str) -> String {
    format!("application/vnd.oci.image.{kind}")
}

fn add_json(layout: &Tree, content: &Value, kind: &str) -> Result<Blob> {
    layout.write(kind, content.to_string())?;
    add_blob(layout, &layout.0.join(kind), kind)
}

/// Moves a file to where its digest says.
fn add_blob(layout: &Tree, file: &Path, kind: &str) -> Result<Blob> {
    let (digest, size) = (sha256(file)?, file.metadata()?.len());
    let path = format!("blobs/sha256/{digest}");
    fs::rename(file, layout.place(&path)?)?;
    let descriptor =
        json!({"mediaType": media_type(kind), "digest": format!("sha256:{digest}"), "size": size});
    Ok(Blob { path, descriptor })
}
