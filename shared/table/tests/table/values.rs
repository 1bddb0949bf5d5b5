//! The table's own encoder against the Parquet library's reader, for every type and shape of column.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Decimal128Array, Int64Array, RecordBatch, StringArray};
use arrow::compute::{cast, concat_batches, nullif};
use arrow::datatypes::DataType;
use erplake_model::{Changes, ColumnType, Field};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;

use crate::fixture::{Fixture, batch, rows};

const ROWS: i64 = 9001;
const TYPES: [&str; 12] = [
    "boolean",
    "int",
    "long",
    "float",
    "double",
    "decimal(9,2)",
    "decimal(18,0)",
    "decimal(23,2)",
    "decimal(38,20)",
    "binary",
    "date",
    "timestamp",
];

fn columns() -> Vec<(ColumnType, ArrayRef)> {
    let mut columns = Vec::new();
    for distinct in [1, 2, 300, 2000, 1_000_003] {
        let numbers: Int64Array = (0..ROWS).map(|row| row * 7919 % distinct - distinct / 2).collect();
        let text = |number: &i64| format!("{number}{}", "ü".repeat(number.unsigned_abs() as usize % 200));
        let texts = StringArray::from_iter_values(numbers.values().iter().map(text));
        let coded = DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8));
        columns.extend([cast(&texts, &coded).unwrap(), Arc::new(texts.clone())].map(|it| (ColumnType::Text, it)));
        for kind in TYPES.map(|name| name.parse::<ColumnType>().unwrap()) {
            let array: ArrayRef = match kind {
                ColumnType::Binary => Arc::new(texts.clone()),
                ColumnType::Decimal { precision, .. } => {
                    let large = |number: &i64| i128::from(*number) * 10_i128.pow(u32::from(precision) - 6) + 1;
                    let values = Decimal128Array::from_iter_values(numbers.values().iter().map(large));
                    Arc::new(values.with_data_type(kind.arrow()))
                }
                _ => Arc::new(numbers.clone()),
            };
            columns.push((kind, cast(&array, &kind.arrow()).unwrap()));
        }
    }
    let gaps = (0..ROWS).map(|row| row % 11 == 0 || row > 8000).collect();
    let with_gaps: Vec<_> = columns.iter().map(|(kind, array)| (*kind, nullif(array, &gaps).unwrap())).collect();
    [columns, with_gaps].concat()
}

#[test]
fn every_type_reads_back_as_it_was_given_and_within_its_statistics() {
    let (mut table, Changes { rows, deleted }) = (Fixture::new(), batch(&rows((0..ROWS).rev(), 1)));
    let mut given: Vec<_> =
        rows.schema().fields().iter().map(|it| it.name().clone()).zip(rows.columns().to_vec()).collect();
    for (index, (kind, array)) in columns().into_iter().enumerate() {
        given.push((table.schema.admit(&Field::new(format!("c{index}"), kind)).unwrap(), array));
    }
    table.schema.admit(&Field::new("never_sent", ColumnType::Date)).unwrap();
    let runs = table.sort(Changes { rows: RecordBatch::try_from_iter(given.clone()).unwrap(), deleted });
    table.merge_runs(&mut table.open(), runs, vec![]).unwrap();

    let [path] = &table.files("part-")[..] else { panic!("expected one file") };
    let reader = ParquetRecordBatchReaderBuilder::try_new(table.store.get(path).unwrap().unwrap()).unwrap();
    let (schema, metadata) = (reader.schema().clone(), reader.metadata().clone());
    let read = concat_batches(&schema, &reader.build().unwrap().map(Result::unwrap).collect::<Vec<_>>()).unwrap();
    assert_eq!(read["never_sent"].null_count(), ROWS as usize);
    let reversed = Int64Array::from_iter_values((0..ROWS).rev());
    for (name, array) in given {
        let kind = table.schema.column(&name).unwrap().kind;
        let expected = arrow::compute::take(&cast(&array, &kind.arrow()).unwrap(), &reversed, None).unwrap();
        assert!(*cast(&read[&name], &kind.arrow()).unwrap() == *expected, "{name}, a {kind}, differs");

        let bounds = StatisticsConverter::try_new(&name, &schema, metadata.file_metadata().schema_descr()).unwrap();
        let (least, greatest) =
            (bounds.row_group_mins(metadata.row_groups()), bounds.row_group_maxes(metadata.row_groups()));
        let (least, greatest) = (least.unwrap(), greatest.unwrap());
        let below = arrow::compute::kernels::cmp::lt(&read[&name], &arrow::array::Scalar::new(&least)).unwrap();
        let above = arrow::compute::kernels::cmp::gt(&read[&name], &arrow::array::Scalar::new(&greatest)).unwrap();
        assert_eq!(below.true_count() + above.true_count(), 0, "{name} lies outside its bounds");
        assert!(least.is_valid(0) || !matches!(kind, ColumnType::Text | ColumnType::Int64 | ColumnType::Date));
    }
}
