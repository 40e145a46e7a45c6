package hms

import "github.com/s3mover/s3mover/catalog"

const (
	storageColumns, storageInputFormat, storageOutputFormat, storageSerde = 1, 3, 4, 7

	serdeLibrary, serdeParameters         = 2, 3
	columnName, columnType, columnComment = 1, 2, 3
)

func formatOf(storage record) catalog.Format {
	serde := get[record](storage, storageSerde)
	return catalog.Format{
		InputFormat:     get[string](storage, storageInputFormat),
		OutputFormat:    get[string](storage, storageOutputFormat),
		Serde:           get[string](serde, serdeLibrary),
		SerdeParameters: getMap(serde, serdeParameters),
		Columns:         columnsOf(storage, storageColumns),
	}
}

func columnsOf(owner record, id int16) (columns []catalog.Column) {
	for _, raw := range getList[record](owner, id) {
		columns = append(columns, catalog.Column{
			Name: get[string](raw, columnName), Type: get[string](raw, columnType),
			Comment: get[string](raw, columnComment),
		})
	}
	return columns
}

// withFormat leaves storage that has the format exactly as it came.
func withFormat(storage record, format catalog.Format) record {
	if formatOf(storage).Equal(format) {
		return storage
	}
	columns := make([]record, len(format.Columns))
	for i, column := range format.Columns {
		columns[i] = numbered(column.Name, column.Type)
		if column.Comment != "" {
			columns[i] = columns[i].with(columnComment, column.Comment)
		}
	}
	serde := get[record](storage, storageSerde).
		with(serdeLibrary, format.Serde).
		with(serdeParameters, mapOf(format.SerdeParameters))
	return storage.
		with(storageColumns, listOf(columns)).
		with(storageInputFormat, format.InputFormat).
		with(storageOutputFormat, format.OutputFormat).
		with(storageSerde, serde)
}

func losesSerdeParameter(storage record, format catalog.Format) bool {
	for key := range formatOf(storage).SerdeParameters {
		if _, kept := format.SerdeParameters[key]; !kept {
			return true
		}
	}
	return false
}
