// Package datafile judges a table's data files by their first and last bytes: what format they
// have, whether they are whole, and whether engines can read their columns as the table's.
package datafile

import (
	"bytes"
	"path"
	"strings"
)

// Format is a kind of data file. The empty one is not known, and any file passes for it.
type Format string

// The formats that can be told apart.
const (
	Parquet  Format = "Parquet"
	ORC      Format = "ORC"
	Avro     Format = "Avro"
	Sequence Format = "SequenceFile"
	RCFile   Format = "RCFile"
	// Text is CSV, JSON and their like, compressed or not.
	Text Format = "text"
)

// Named returns the format that a Hadoop input format, a Spark provider or an extension stands for.
func Named(name string) Format {
	switch strings.ToLower(name[strings.LastIndexByte(name, '.')+1:]) {
	case "mapredparquetinputformat", "deprecatedparquetinputformat", "parquet", "parq", "pq":
		return Parquet
	case "orcinputformat", "orc":
		return ORC
	case "avrocontainerinputformat", "avro":
		return Avro
	case "sequencefileinputformat", "seq":
		return Sequence
	case "rcfileinputformat", "rc":
		return RCFile
	case "textinputformat", "text", "txt", "csv", "tsv", "json", "jsonl", "ndjson":
		return Text
	}
	return ""
}

// OfFile returns the format that a file's extension claims.
func OfFile(name string) Format {
	switch extension := path.Ext(name); strings.ToLower(extension) {
	case ".gz", ".bz2", ".zst", ".snappy", ".lz4", ".deflate":
		return OfFile(strings.TrimSuffix(name, extension))
	default:
		return Named(extension)
	}
}

// sniff returns the format whose magic bytes open head, or Text.
func sniff(head []byte) Format {
	starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	switch {
	case starts(parquetMagic) || starts(encryptedMagic):
		return Parquet
	case starts(orcMagic):
		return ORC
	case starts(avroMagic):
		return Avro
	case starts("RCF\x01"):
		return RCFile
	case starts("SEQ\x06"):
		return Sequence
	}
	return Text
}
