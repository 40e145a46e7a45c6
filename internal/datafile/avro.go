package datafile

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
)

const (
	avroMagic  = "Obj\x01"
	markerSize = 16
)

// inspectAvro checks that the file ends in the marker that ends its header and each of its blocks.
func (i *Inspector) inspectAvro(ctx context.Context, file File) error {
	head, err := file.head(ctx, firstWindow)
	if err != nil {
		return err
	}
	if sniff(head) != Avro {
		return errNoEnding
	}
	marker := markerOf(head)
	for size := int64(len(head)); marker == nil && size < min(file.Size, MaxFooter); {
		size = min(size*16, file.Size, MaxFooter)
		err := i.readLarge(ctx, file, 0, size, func(data []byte) error {
			marker = bytes.Clone(markerOf(data))
			return nil
		})
		if err != nil {
			return err
		}
	}
	if marker == nil && file.Size > MaxFooter {
		return Flaw(fmt.Sprintf("has an Avro header that is damaged, or longer than %d bytes", MaxFooter))
	}
	tail := head
	if int64(len(head)) < file.Size {
		tail, err = file.tail(ctx, markerSize)
		if err != nil {
			return err
		}
	}
	if marker == nil || !bytes.HasSuffix(tail, marker) {
		return errNoEnding
	}
	return nil
}

// markerOf returns nil unless head holds a whole header. That is the magic, a map in blocks of
// counted pairs of strings, an empty block, and the marker.
func markerOf(head []byte) []byte {
	rest, whole := head[len(avroMagic):], true
	number := func() int64 {
		n, size := binary.Varint(rest)
		if size <= 0 {
			whole = false
			return 0
		}
		rest = rest[size:]
		return n
	}
	skipString := func() {
		if size := number(); size >= 0 && size <= int64(len(rest)) {
			rest = rest[size:]
		} else {
			whole = false
		}
	}
	for pairs := number(); pairs != 0 && whole; pairs = number() {
		if pairs < 0 {
			pairs = -pairs
			number() // A negative count is followed by the block's size.
		}
		for ; pairs > 0 && whole; pairs-- {
			skipString()
			skipString()
		}
	}
	if !whole || len(rest) < markerSize {
		return nil
	}
	return rest[:markerSize]
}
