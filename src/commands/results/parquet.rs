//! The frame as a Parquet file. Polars' own writer would bring in its lazy API and five codecs.

use super::frame::Frame;
use anyhow::Result;
use parquet::{
    basic::{LogicalType, Repetition, Type as Physical},
    data_type::{self, BoolType, ByteArray, ByteArrayType, DoubleType, Int64Type},
    file::writer::{SerializedColumnWriter, SerializedFileWriter},
    schema::types::Type,
};
use polars::prelude::DataType;
use std::sync::Arc;

pub fn encode(frame: &Frame) -> Result<Vec<u8>> {
    let mut fields = Vec::new();
    for (heading, column) in frame.columns() {
        let (physical, logical) = match column.dtype() {
            DataType::Boolean => (Physical::BOOLEAN, None),
            DataType::Int64 => (Physical::INT64, None),
            DataType::Float64 => (Physical::DOUBLE, None),
            _ => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        };
        let field = Type::primitive_type_builder(&heading.name, physical);
        let field = field.with_logical_type(logical).with_repetition(Repetition::OPTIONAL);
        fields.push(Arc::new(field.build()?));
    }
    let schema = Type::group_type_builder("results").with_fields(fields).build()?;
    let mut file = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::default())?;
    let mut rows = file.next_row_group()?;
    for (_, column) in frame.columns() {
        let writer = rows.next_column()?.expect("the schema has a field for each column");
        match column.dtype() {
            DataType::Boolean => write::<BoolType>(writer, column.bool()?.iter()),
            DataType::Int64 => write::<Int64Type>(writer, column.i64()?.iter()),
            DataType::Float64 => write::<DoubleType>(writer, column.f64()?.iter()),
            _ => write::<ByteArrayType>(
                writer,
                column.str()?.iter().map(|it| it.map(ByteArray::from)),
            ),
        }?;
    }
    rows.close()?;
    Ok(file.into_inner()?)
}

fn write<T: data_type::DataType>(
    mut writer: SerializedColumnWriter,
    cells: impl Iterator<Item = Option<T::T>>,
) -> Result<()> {
    let cells = Vec::from_iter(cells);
    let is_present = Vec::from_iter(cells.iter().map(|cell| i16::from(cell.is_some())));
    let values = Vec::from_iter(cells.into_iter().flatten());
    writer.typed::<T>().write_batch(&values, Some(&is_present), None)?;
    Ok(writer.close()?)
}
