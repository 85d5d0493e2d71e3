//! The agent's own version, CPU time, memory and descriptors.

use prometheus::{IntGauge, Opts, Registry, Result, process_collector::ProcessCollector};

/// A registry that has these already.
pub fn own_registry() -> Result<Registry> {
    let options = Opts::new("agent_build_info", "Always 1.");
    let build = IntGauge::with_opts(options.const_label("version", env!("CARGO_PKG_VERSION")))?;
    build.set(1);
    let registry = Registry::new();
    registry.register(Box::new(build))?;
    registry.register(Box::new(ProcessCollector::for_self()))?;
    Ok(registry)
}
