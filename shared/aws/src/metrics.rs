//! CloudWatch metrics, as log lines in the embedded metric format. They cost no request, but each series is billed.

use std::io::{Write, stdout};
use std::time::Duration;

use erplake_model::{Ambient, lake_name};
use erplake_pipeline::{Counts, Report};
use serde_json::{Value, json};

use crate::invocation::variable;

pub(crate) struct Metrics {
    /// `None` if they are off.
    stack: Option<String>,
    ambient: Ambient,
}

/// Name, unit and value.
type Reading = (&'static str, &'static str, f64);

impl Metrics {
    pub(crate) fn new(ambient: Ambient) -> Self {
        let are_on = variable("ERPLAKE_METRICS").is_none_or(|value| !value.eq_ignore_ascii_case("false"));
        Self { stack: are_on.then(|| variable("ERPLAKE_STACK").unwrap_or_else(|| "erplake".to_owned())), ambient }
    }

    pub(crate) fn applied(&self, source: &str, report: &Report) {
        let (Counts { inserted, updated, deleted }, Some(lag)) = (report.counts, report.lag) else { return };
        let rows = ("Rows", "Count", (inserted + updated + deleted) as f64);
        self.emit(
            Some(source),
            &[rows, ("Bytes", "Bytes", report.bytes as f64), ("Lag", "Seconds", lag.as_secs_f64())],
        );
    }

    /// An alarm cannot name the sources, which are in the configuration, so the stack has a series of its own.
    pub(crate) fn failed(&self, source: Option<&str>) {
        for source in source.map(Some).into_iter().chain([None]) {
            self.emit(source, &[("Failures", "Count", 1.0)]);
        }
    }

    pub(crate) fn staleness(&self, staleness: Duration) {
        self.emit(None, &[("Staleness", "Seconds", staleness.as_secs_f64())]);
    }

    fn emit(&self, source: Option<&str>, readings: &[Reading]) {
        let Some(stack) = &self.stack else { return };
        let dimensions = if source.is_some() { json!([["Stack", "Source"]]) } else { json!([["Stack"]]) };
        let metrics: Value = readings.iter().map(|(name, unit, _)| json!({ "Name": name, "Unit": unit })).collect();
        let directive = json!({ "Namespace": "erplake", "Dimensions": dimensions, "Metrics": metrics });
        let header = json!({ "Timestamp": self.ambient.now().timestamp_millis(), "CloudWatchMetrics": [directive] });
        let mut line = json!({ "_aws": header, "Stack": stack });
        if let Some(source) = source {
            line["Source"] = lake_name(source).into();
        }
        readings.iter().for_each(|&(name, _, value)| line[name] = value.into());
        // There is nowhere to report that the log is closed.
        stdout().write_all(format!("{line}\n").as_bytes()).ok();
    }
}
