//! `/metrics`, in Prometheus's text format.

use std::fmt::Write;
use std::sync::atomic::Ordering::Relaxed;

use crate::service::State;

pub fn render(state: &State) -> String {
    let store = state.engine.store().status();
    let mut plain = vec![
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
    if let Some(remote) = state.remote.as_ref().map(|remote| remote.status()) {
        plain.extend([
            ("remote_failing", "gauge", "Whether the remote server is failing.", u64::from(!remote.failure.is_empty())),
            ("remote_calls_total", "counter", "Calls to the remote server.", remote.calls),
            ("remote_hits_total", "counter", "Entries that the shared cache had.", remote.hits),
            ("remote_misses_total", "counter", "Entries that it lacked.", remote.misses),
            ("remote_uploads_total", "counter", "Entries that it was given.", remote.uploads),
            ("remote_dropped_uploads_total", "counter", "Entries that it could not be given.", remote.dropped_uploads),
            ("remote_actions_total", "counter", "Actions that the workers ran.", remote.actions),
            ("remote_executed_files_total", "counter", "Files that the workers compiled.", remote.executed_files),
        ]);
    }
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
