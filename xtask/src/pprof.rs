//! The pprof reader that the tests open profiles with.

use crate::conda::Package;
use anyhow::Result;
use std::path::PathBuf;

/// Later releases of Go build pprof on first use.
const GO: Package = Package {
    platform: "linux-64",
    name: "go-1.20.14-h1a1113d_0",
    sha256: "0cb76d021a8906134438e5472216e6c7972f8bfc18b694a92f5d3536153cd45d",
};

pub fn reader() -> Result<PathBuf> {
    Ok(GO.unpacked()?.join("go/pkg/tool/linux_amd64/pprof"))
}
