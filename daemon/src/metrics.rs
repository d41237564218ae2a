//! `/metrics`, in Prometheus's text format.

use std::fmt::Write;
use std::sync::atomic::Ordering::Relaxed;

use crate::service::State;

pub fn render(state: &State) -> String {
    let store = state.engine.store().status();
    let plain = [
        ("calls_total", "counter", "Calls that compile, check or clear.", state.total_calls.load(Relaxed)),
        (
            "active_requests",
            "gauge",
            "Files being compiled, or waiting for a thread.",
            state.active_requests.load(Relaxed),
        ),
        (
            "internal_errors_total",
            "counter",
            "Files that failed by a fault of amdc's.",
            state.internal_errors.load(Relaxed),
        ),
        ("store_bytes", "gauge", "The size of the store.", store.size_bytes),
        ("store_limit_bytes", "gauge", "The limit on the size of the store.", store.limit_bytes),
        ("store_faults_total", "counter", "Reads and writes of the store that failed.", store.faults),
        ("uptime_seconds", "gauge", "The time since the daemon started.", state.started.elapsed().as_secs()),
    ];
    let mut text = String::new();
    for (name, kind, help, value) in plain {
        let _ = writeln!(text, "# HELP amdc_{name} {help}\n# TYPE amdc_{name} {kind}\namdc_{name} {value}");
    }
    text += "# HELP amdc_queries_total Queries, by stage and by whether they ran.\n# TYPE amdc_queries_total counter\n";
    for count in state.engine.totals() {
        for (result, value) in [("computed", count.computed), ("reused", count.reused)] {
            let _ =
                writeln!(text, "amdc_queries_total{{stage=\"{}\",result=\"{result}\"}} {value}", count.stage.name());
        }
    }
    text
}
