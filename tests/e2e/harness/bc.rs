//! Exports as bc2adls writes them, in the folder `exports` of the source `bc`.

use std::ops::Deref;
use std::rc::Rc;

use chrono::SecondsFormat;
use serde_json::{Value, json};

use super::{Site, Table, moment};

/// The usual entity, as the summary names it.
pub(crate) const WIDGETS: &str = "bc.Widget-50100";
pub(crate) const MANIFEST: &str = "exports/deltas.manifest.cdm.json";
/// The business key and a text.
pub(crate) const NO: Field = ("No-1", "String");
pub(crate) const NAME: Field = ("Name-2", "String");

/// The name in the export, the name that is never translated, and the format.
const SYSTEM: [[&str; 3]; 6] = [
    ["timestamp-0", "timestamp", "Int64"],
    ["systemId-2000000000", "$systemId", "Guid"],
    ["SystemCreatedAt-2000000001", "SystemCreatedAt", "DateTime"],
    ["SystemCreatedBy-2000000002", "SystemCreatedBy", "Guid"],
    ["SystemModifiedAt-2000000003", "SystemModifiedAt", "DateTime"],
    ["SystemModifiedBy-2000000004", "SystemModifiedBy", "Guid"],
];

/// A name and a `dataFormat`.
pub(crate) type Field = (&'static str, &'static str);

#[derive(Clone)]
pub(crate) struct Row {
    id: u32,
    version: u32,
    /// The entity's own fields as CSV; `None` in a delete.
    cells: Option<String>,
    company: &'static str,
    modified: Option<u32>,
}

/// A row that was modified the later, the higher its version is.
pub(crate) fn row(id: u32, version: u32, cells: &str) -> Row {
    Row { id, version, cells: Some(cells.to_owned()), company: "Acme Ltd.", modified: Some(version) }
}

/// A row of the usual entity, with its id as its number.
pub(crate) fn widget(id: u32, version: u32, name: &str) -> Row {
    row(id, version, &format!(r#""{id}","{name}""#))
}

pub(crate) fn deletion(id: u32, version: u32) -> Row {
    Row { cells: None, modified: None, ..row(id, version, "") }
}

pub(crate) fn guid(id: u32) -> String {
    format!("{{{id:08X}-AAAA-4BBB-8CCC-DDDDDDDDDDDD}}")
}

impl Row {
    pub(crate) fn of(self, company: &'static str) -> Self {
        Self { company, ..self }
    }

    pub(crate) fn modified(self, seconds: Option<u32>) -> Self {
        Self { modified: seconds, ..self }
    }
}

/// The exporter of one entity. Its first field is the business key.
#[derive(Clone)]
pub(crate) struct Bc {
    site: Rc<Site>,
    pub(crate) entity: &'static str,
    pub(crate) fields: Vec<Field>,
    pub(crate) system_names: [&'static str; 6],
    pub(crate) per_company: bool,
}

impl Bc {
    /// The usual entity, with `settings` on its source.
    pub(crate) fn new(settings: &str) -> Self {
        Self::with_fields(&[NO, NAME], settings)
    }

    pub(crate) fn with_fields(fields: &[Field], settings: &str) -> Self {
        let mut bc = Self::undeclared(settings);
        bc.change_fields(fields);
        bc
    }

    /// Has exported no schema and no manifest yet.
    pub(crate) fn undeclared(settings: &str) -> Self {
        let (site, system_names) = (Rc::new(Site::new()), SYSTEM.map(|[name, ..]| name));
        let bc = Self { site, entity: "Widget-50100", fields: vec![NO, NAME], system_names, per_company: true };
        bc.configure(settings);
        bc
    }

    /// A further entity in the same export.
    pub(crate) fn another(&self, entity: &'static str) -> Self {
        let other = Self { entity, fields: vec![NO, NAME], ..self.clone() };
        other.export_schema();
        other
    }

    pub(crate) fn configure(&self, settings: &str) {
        let source = "[sources.bc]\ntype = 'bc2adls'\nlocation = 'exports'";
        self.write("erplake.toml", format!("lake = 'lake'\n{source}\n{settings}\n"));
    }

    pub(crate) fn change_fields(&mut self, fields: &[Field]) {
        self.fields = fields.to_vec();
        self.export_schema();
    }

    pub(crate) fn schema_file(&self) -> String {
        format!("exports/{}.cdm.json", self.entity)
    }

    /// Writes the entity's schema, and enters it in the manifest.
    pub(crate) fn export_schema(&self) {
        let definition = json!({ "entityName": self.entity, "exhibitsTraits": [], "hasAttributes": self.attributes() });
        let imports = json!([{ "corpusPath": "cdm:/foundations.cdm.json" }]);
        let schema = json!({ "jsonSchemaSemanticVersion": "1.0.0", "imports": imports, "definitions": [definition] });
        self.write(&self.schema_file(), schema.to_string());
        self.enter_in_manifest("deltas", "csv");
    }

    /// `folder` is `deltas` or `data`, and `format` is `csv` or `parquet`.
    pub(crate) fn enter_in_manifest(&self, folder: &str, format: &str) {
        let (path, name) = (format!("exports/{folder}.manifest.cdm.json"), self.entity);
        let dialect =
            [("columnHeaders", "true"), ("delimiter", ","), ("escape", "\\"), ("encoding", "utf-8"), ("quote", "\"")];
        let arguments = dialect.map(|(name, value)| json!({ "name": name, "value": value }));
        let exhibited = match format {
            "csv" => json!({ "traitReference": "is.partition.format.CSV", "arguments": arguments }),
            _ => json!({ "traitReference": "is.partition.format.parquet" }),
        };
        let pattern = json!({
            "name": name, "rootLocation": format!("{folder}/{name}"), "globPattern": format!("/*.{format}"),
            "exhibitsTraits": [exhibited],
        });
        let mut manifest = match self.path(&path).exists() {
            true => serde_json::from_slice(&self.read(&path)).unwrap(),
            false => json!({
                "jsonSchemaSemanticVersion": "1.0.0", "imports": [], "manifestName": format!("{folder}-manifest"),
                "entities": [], "relationships": [],
            }),
        };
        let entities = manifest["entities"].as_array_mut().unwrap();
        entities.retain(|entity| entity["entityName"] != name);
        entities.push(json!({
            "type": "LocalEntity", "entityName": name, "entityPath": format!("{name}.cdm.json/{name}"),
            "dataPartitionPatterns": [pattern],
        }));
        self.write(&path, manifest.to_string());
    }

    /// The name, the untranslated name and the format of each column.
    fn columns(&self) -> Vec<[&str; 3]> {
        let own = self.fields.iter().map(|&(name, format)| [name, name.split('-').next().unwrap(), format]);
        let system = SYSTEM.iter().zip(self.system_names).map(|(&[_, display, format], name)| [name, display, format]);
        own.chain(system).chain(self.per_company.then_some(["$Company", "$Company", "String"])).collect()
    }

    fn attributes(&self) -> Vec<Value> {
        let scale = json!([{
            "traitReference": "is.dataFormat.numeric.shaped", "arguments": [{ "name": "scale", "value": "5" }],
        }]);
        let attribute = |[name, display, format]: [&str; 3]| {
            let traits = if format == "Decimal" { scale.clone() } else { json!([]) };
            json!({ "name": name, "dataFormat": format, "appliedTraits": traits, "displayName": display })
        };
        let mut attributes: Vec<_> = self.columns().into_iter().map(attribute).collect();
        attributes[0]["isPrimaryKey"] = true.into();
        attributes
    }

    pub(crate) fn csv(&self, rows: &[Row]) -> String {
        let names: Vec<_> = self.columns().iter().map(|[name, ..]| *name).collect();
        format!("{}\r\n{}", names.join(","), self.lines(rows))
    }

    pub(crate) fn lines(&self, rows: &[Row]) -> String {
        rows.iter().map(|row| self.line(row)).collect()
    }

    fn line(&self, row: &Row) -> String {
        let nobody = r#""{00000000-0000-0000-0000-000000000000}""#;
        let default = |(_, format): &Field| match *format {
            "String" => r#""""#,
            "Guid" => nobody,
            "Int32" | "Int64" | "Decimal" => "0",
            "Boolean" => "false",
            "DateTimeOffset" => "P0DT0H0M0.0S",
            _ => "",
        };
        let time = |seconds| moment(seconds).to_rfc3339_opts(SecondsFormat::Millis, true);
        let (cells, created) = match &row.cells {
            Some(cells) => (cells.clone(), time(0)),
            None => (self.fields.iter().map(default).collect::<Vec<_>>().join(","), String::new()),
        };
        let (version, id, modified) = (row.version, guid(row.id), row.modified.map(time).unwrap_or_default());
        let company = if self.per_company { format!(",\"{}\"", row.company) } else { String::new() };
        format!("{cells},{version},\"{id}\",{created},{nobody},{modified},{nobody}{company}\r\n")
    }

    /// The path of a file of changes.
    pub(crate) fn delta(&self, name: &str) -> String {
        format!("exports/deltas/{}/{name}", self.entity)
    }

    pub(crate) fn deltas(&self) -> Vec<String> {
        self.files(&self.delta(""))
    }

    pub(crate) fn deliver(&self, name: &str, rows: &[Row]) {
        self.write(&self.delta(name), self.csv(rows));
    }

    /// Delivers a file, syncs with success, and gives the entity's counts.
    #[track_caller]
    pub(crate) fn apply(&self, rows: &[Row]) -> [u64; 4] {
        self.deliver(&format!("{}.csv", self.tick()), rows);
        self.sync().succeeded().counts(&format!("bc.{}", self.entity))
    }

    pub(crate) fn table(&self) -> Table {
        self.table_at(&format!("bc/{}", self.entity.to_lowercase().replace('-', "_")))
    }

    /// The entity's own fields, as the table has them.
    #[track_caller]
    pub(crate) fn rows(&self) -> Vec<String> {
        let names: Vec<_> = self.fields.iter().map(|(name, _)| name.to_lowercase().replace('-', "_")).collect();
        self.table().rows(&names.iter().map(String::as_str).collect::<Vec<_>>())
    }
}

impl Deref for Bc {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}
