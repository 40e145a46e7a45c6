package datafile_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/datafile"
	"github.com/s3mover/s3mover/internal/hivetype"
)

const sampleColumns = "id:bigint,n:int,name:string,price:decimal(9,2),at:timestamp," +
	"items:array<struct<sku:string,count:bigint>>,tags:map<string,double>"

func sample(t testing.TB, name string) []byte {
	data, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return data
}

// avro returns a container whose header holds a schema of some size, and one block.
func avro(schemaSize int) []byte {
	const marker = "0123456789abcdef"
	header := binary.AppendVarint([]byte("Obj\x01\x02\x16avro.schema"), int64(schemaSize))
	return append(header, strings.Repeat(" ", schemaSize)+"\x00"+marker+"\x02\x02\x08"+marker...)
}

func fileOf(data []byte, reads *int) datafile.File {
	return datafile.File{Size: int64(len(data)), Read: func(_ context.Context, offset, size int64) ([]byte, error) {
		*reads++
		return data[offset : offset+size], nil
	}}
}

func inspect(t *testing.T, data []byte, want datafile.Format) (*datafile.Contents, error) {
	return datafile.NewInspector().Inspect(t.Context(), fileOf(data, new(int)), want)
}

func withFooter(footer []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(append([]byte("PAR1"), footer...), uint32(len(footer))), "PAR1"...)
}

func typeOf(columns []hivetype.Field) string {
	return hivetype.Type{Kind: hivetype.Struct, Members: columns}.String()
}

func TestEachFormatPassesOnlyAsItself(t *testing.T) {
	samples := map[datafile.Format][]byte{
		datafile.Parquet: sample(t, "rows.parquet"), datafile.ORC: sample(t, "rows.orc"), datafile.Avro: avro(50_000),
		datafile.Text: []byte("id,name\n1,a\n"), datafile.RCFile: []byte("RCF\x01...."),
	}
	for is, data := range samples {
		for want := range samples {
			_, err := inspect(t, data, want)
			if is == want {
				assert.NoError(t, err, is)
				continue
			}
			assert.ErrorContains(t, err, "not "+string(want), is)
			assert.ErrorContains(t, err, string(is))
		}
	}
	for _, text := range []string{"", "ORCHID,1\n", "PAR1,x\n", "SEQ,1\n", "\x1f\x8b\x08"} {
		_, err := inspect(t, []byte(text), datafile.Text)
		assert.NoError(t, err, text)
	}
}

func TestAFileCutAnywhereIsRefused(t *testing.T) {
	small := avro(10)
	for want, data := range map[datafile.Format][]byte{
		datafile.Parquet: sample(t, "rows.parquet"), datafile.ORC: sample(t, "rows.orc"), datafile.Avro: small,
	} {
		for size := range data {
			if want == datafile.Avro && size == len(small)-19 {
				continue // That is the header alone: a whole file without rows.
			}
			_, err := inspect(t, data[:size], want)
			require.ErrorAs(t, err, new(datafile.Flaw), "%s cut to %d bytes", want, size)
		}
	}
	whole := sample(t, "rows.parquet")
	_, err := inspect(t, slices.Concat(whole[:100], whole[200:]), datafile.Parquet)
	assert.ErrorContains(t, err, "a part is missing")
}

func TestFooter(t *testing.T) {
	contents, err := inspect(t, sample(t, "rows.parquet"), datafile.Parquet)
	require.NoError(t, err)
	assert.EqualValues(t, 3, contents.Rows)
	assert.Equal(t, "struct<"+sampleColumns+">", typeOf(contents.Columns))

	contents, err = inspect(t, []byte("PAREsecret\x06\x00\x00\x00PARE"), datafile.Parquet)
	require.NoError(t, err)
	assert.Nil(t, contents, "an encrypted footer tells nothing")
}

func TestLargeFootersCostASecondReadOnlyOnce(t *testing.T) {
	var data bytes.Buffer
	padding := parquet.KeyValueMetadata("padding", strings.Repeat("x", 50_000))
	require.NoError(t, parquet.Write(&data, []struct{ ID int64 }{{1}}, padding))
	inspector := datafile.NewInspector()
	for _, want := range []int{2, 1} {
		reads := 0
		contents, err := inspector.Inspect(t.Context(), fileOf(data.Bytes(), &reads), datafile.Parquet)
		require.NoError(t, err)
		assert.Equal(t, []int{1, want}, []int{int(contents.Rows), reads})
	}
}

func TestHostileFootersAreRefused(t *testing.T) {
	for name, footer := range map[string][]byte{
		"a list of two billion": []byte("\x29\xfc\xff\xff\xff\xff\x07"),
		"endless structs":       bytes.Repeat([]byte("\xfc"), 8<<20),
		"endless lists":         bytes.Repeat([]byte("\x19"), 8<<20),
	} {
		_, err := inspect(t, withFooter(footer), datafile.Parquet)
		assert.ErrorContains(t, err, "damaged", name)
	}
	_, err := inspect(t, withFooter(make([]byte, datafile.MaxFooter+1)), datafile.Parquet)
	assert.ErrorContains(t, err, "at most 16777216 are read")
}

func TestAFailedReadIsNotAFlaw(t *testing.T) {
	down := errors.New("down")
	file := datafile.File{Size: 99, Read: func(context.Context, int64, int64) ([]byte, error) { return nil, down }}
	_, err := datafile.NewInspector().Inspect(t.Context(), file, datafile.Parquet)
	assert.Equal(t, down, err)
}

func TestListsOfOlderWriters(t *testing.T) {
	repeated := thrift.New(format.Repeated)
	group := func(name string, children int32) format.SchemaElement {
		return format.SchemaElement{Name: name, NumChildren: thrift.New(children), RepetitionType: repeated}
	}
	list := format.SchemaElement{
		Name: "a", NumChildren: thrift.New[int32](1), ConvertedType: thrift.New(deprecated.List),
	}
	one := format.SchemaElement{Name: "x", Type: thrift.New(format.Int32)}
	many := format.SchemaElement{Name: "a", Type: one.Type, RepetitionType: repeated}
	for _, c := range []struct {
		want     string
		elements []format.SchemaElement
	}{
		{"array<int>", []format.SchemaElement{many}},
		{"array<int>", []format.SchemaElement{list, many}},
		{"array<int>", []format.SchemaElement{list, group("bag", 1), one}},
		{"array<struct<x:int>>", []format.SchemaElement{list, group("array", 1), one}},
		{"array<struct<x:int>>", []format.SchemaElement{list, group("a_tuple", 1), one}},
	} {
		schema := append([]format.SchemaElement{group("root", 1)}, c.elements...)
		footer, err := thrift.Marshal(new(thrift.CompactProtocol), &format.FileMetaData{Schema: schema})
		require.NoError(t, err)
		contents, err := inspect(t, withFooter(footer), datafile.Parquet)
		require.NoError(t, err)
		assert.Equal(t, "struct<a:"+c.want+">", typeOf(contents.Columns))
	}
}

func TestCompare(t *testing.T) {
	columns := func(text string) []hivetype.Field { return hivetype.Parse("struct<" + text + ">").Members }
	for _, c := range []struct{ file, table, remark, flaw string }{
		{file: sampleColumns, table: sampleColumns},
		{file: "a:int,b:string,day:date", table: "b:varchar(3),a:tinyint"},
		{file: "a:int", table: "a:uniontype<int>"},
		{file: "a:int", table: "a:int,b:int", remark: "lacks the columns (b)"},
		{file: "a:struct<x:int,y:int>", table: "a:struct<x:int>", remark: "has the columns (a.y)"},
		{file: "a:int", table: "a:bigint", remark: "only some engines"},
		{file: "a:decimal(5,1)", table: "a:decimal(9,2)", remark: "only some engines"},
		{file: "x:int,day:date", table: "a:int", flaw: "no column in common with the table: it has (x, day)"},
		{file: "a:bigint", table: "a:int", flaw: "a as bigint, which engines cannot read as the table's int"},
		{file: "a:int", table: "a:string", flaw: "a as int"},
		{file: "a:double", table: "a:float", flaw: "a as double"},
		{file: "a:decimal(9,3)", table: "a:decimal(9,2)", flaw: "a as decimal(9,3)"},
		{file: "a:map<string,array<string>>", table: "a:map<string,array<int>>", flaw: "a.value[] as string"},
		{file: "a:array<int>", table: "a:int", flaw: "a as array<int>"},
		{file: "a:int,A:int", table: "a:int", flaw: "the column a twice"},
	} {
		schema := datafile.Schema{Columns: columns(c.table), PartitionColumns: []string{"day"}}
		remarks, err := schema.Compare(columns(c.file))
		if c.flaw != "" {
			assert.ErrorContains(t, err, c.flaw)
			continue
		}
		require.NoError(t, err, c)
		assert.Equal(t, c.remark != "", len(remarks) > 0, c)
		assert.Contains(t, strings.Join(remarks, ""), c.remark)
	}
	remarks, err := datafile.Schema{Columns: columns("a:int"), ByPosition: true}.Compare(columns("_col0:int"))
	require.NoError(t, err)
	assert.Empty(t, remarks)
}

func TestOfFile(t *testing.T) {
	for name, want := range map[string]datafile.Format{
		"a.snappy.parquet": datafile.Parquet, "a.CSV.gz": datafile.Text, "a.orc": datafile.ORC, "000000_0": "",
		"orc": "", "a.json/b": "",
	} {
		assert.Equal(t, want, datafile.OfFile(name), name)
	}
}

func FuzzInspect(f *testing.F) {
	whole := sample(f, "rows.parquet")
	footerSize := int(binary.LittleEndian.Uint32(whole[len(whole)-8:]))
	footer := whole[len(whole)-8-footerSize : len(whole)-8]
	for _, seed := range [][]byte{whole, footer, sample(f, "rows.orc"), avro(5)} {
		f.Add(seed)
	}
	table := datafile.Schema{Columns: hivetype.Parse("struct<" + sampleColumns + ">").Members}
	f.Fuzz(func(t *testing.T, data []byte) {
		// As a footer, the input follows enough bytes for the chunks that it describes.
		framed := append([]byte("PAR1"+strings.Repeat(" ", 4096)), withFooter(data)[4:]...)
		for _, want := range []datafile.Format{datafile.Parquet, datafile.ORC, datafile.Avro, datafile.Text} {
			for _, file := range [][]byte{data, framed} {
				contents, err := inspect(t, file, want)
				if contents != nil {
					require.GreaterOrEqual(t, contents.Rows, int64(0))
					_, err = table.Compare(contents.Columns)
				}
				if err != nil {
					require.ErrorAs(t, err, new(datafile.Flaw))
				}
			}
		}
	})
}
