package datafile

import (
	"context"

	"google.golang.org/protobuf/encoding/protowire"
)

const (
	orcMagic = "ORC"
	// The fields of ORC's postscript.
	orcFooterLength, orcMetadataLength, orcMagicField = 1, 5, 8000
)

// inspectORC reads the postscript: a protobuf message whose length is the file's last byte.
func inspectORC(ctx context.Context, file File) error {
	tail, err := file.tail(ctx, magicWindow)
	if err != nil {
		return err
	}
	end := len(tail) - 1
	if int(tail[end]) > end {
		return errNoEnding
	}
	postscript := tail[end-int(tail[end]) : end]
	room, hasMagic := uint64(file.Size)-uint64(len(postscript)), false
	for len(postscript) > 0 {
		number, kind, size := protowire.ConsumeField(postscript)
		if size < 0 {
			return errNoEnding
		}
		_, _, tagSize := protowire.ConsumeTag(postscript)
		value := postscript[tagSize:size]
		postscript = postscript[size:]
		switch {
		case number == orcMagicField && kind == protowire.BytesType:
			magic, _ := protowire.ConsumeString(value)
			hasMagic = magic == orcMagic
		case (number == orcFooterLength || number == orcMetadataLength) && kind == protowire.VarintType:
			length, _ := protowire.ConsumeVarint(value)
			room -= min(length, room)
		}
	}
	if !hasMagic || room <= uint64(len(orcMagic)) {
		return errNoEnding
	}
	return nil
}
