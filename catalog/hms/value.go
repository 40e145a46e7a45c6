package hms

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/thrift/lib/go/thrift"
)

// maxDepth is far beyond the nesting of any metastore type.
const maxDepth = 32

// A value is a bool, int8, int16, int32, int64, float64, string, record or
// container. Nothing here knows a schema, so a field of any Hive version goes back as it came.
type (
	record []field
	field  struct {
		id    int16
		value any
	}
	// container is a list, a set, or a map whose items are keys and values in turn.
	container struct {
		kind, key, element thrift.TType
		items              []any
	}
)

// get returns the zero value for a field that is absent or of another type.
func get[T any](r record, id int16) T {
	var value T
	if i := slices.IndexFunc(r, func(f field) bool { return f.id == id }); i >= 0 {
		value, _ = r[i].value.(T)
	}
	return value
}

func (r record) with(id int16, value any) record {
	return append(slices.DeleteFunc(slices.Clone(r), func(f field) bool { return f.id == id }), field{id, value})
}

// numbered gives values the ids 1, 2, 3 and so on.
func numbered(values ...any) record {
	r := make(record, len(values))
	for i, value := range values {
		r[i] = field{int16(i + 1), value}
	}
	return r
}

func listOf[T any](items []T) container {
	list := container{kind: thrift.LIST, element: typeOf(*new(T))}
	for _, item := range items {
		list.items = append(list.items, item)
	}
	return list
}

func getList[T any](r record, id int16) (items []T) {
	for _, item := range get[container](r, id).items {
		typed, _ := item.(T)
		items = append(items, typed)
	}
	return items
}

func mapOf(pairs map[string]string) container {
	m := container{kind: thrift.MAP, key: thrift.STRING, element: thrift.STRING}
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		m.items = append(m.items, key, pairs[key])
	}
	return m
}

func getMap(r record, id int16) map[string]string {
	pairs, items := map[string]string{}, getList[string](r, id)
	for i := 1; i < len(items); i += 2 {
		pairs[items[i-1]] = items[i]
	}
	return pairs
}

func typeOf(value any) thrift.TType {
	switch value := value.(type) {
	case bool:
		return thrift.BOOL
	case int8:
		return thrift.BYTE
	case int16:
		return thrift.I16
	case int32:
		return thrift.I32
	case int64:
		return thrift.I64
	case float64:
		return thrift.DOUBLE
	case string:
		return thrift.STRING
	case container:
		return value.kind
	}
	return thrift.STRUCT
}

// Write implements thrift.TStruct. Of the calls that end a value, the binary protocol needs none.
func (r record) Write(ctx context.Context, out thrift.TProtocol) error {
	for _, f := range r {
		if err := out.WriteFieldBegin(ctx, "", typeOf(f.value), f.id); err != nil {
			return err
		}
		if err := write(ctx, out, f.value); err != nil {
			return err
		}
	}
	return out.WriteFieldStop(ctx)
}

func write(ctx context.Context, out thrift.TProtocol, value any) (err error) {
	switch value := value.(type) {
	case bool:
		return out.WriteBool(ctx, value)
	case int8:
		return out.WriteByte(ctx, value)
	case int16:
		return out.WriteI16(ctx, value)
	case int32:
		return out.WriteI32(ctx, value)
	case int64:
		return out.WriteI64(ctx, value)
	case float64:
		return out.WriteDouble(ctx, value)
	case string:
		return out.WriteString(ctx, value)
	case container:
		if value.kind == thrift.MAP {
			err = out.WriteMapBegin(ctx, value.key, value.element, len(value.items)/2)
		} else {
			err = out.WriteListBegin(ctx, value.element, len(value.items))
		}
		for i := 0; i < len(value.items) && err == nil; i++ {
			err = write(ctx, out, value.items[i])
		}
		return err
	}
	return value.(record).Write(ctx, out)
}

// Read implements thrift.TStruct.
func (r *record) Read(ctx context.Context, in thrift.TProtocol) (err error) {
	*r, err = readRecord(ctx, in, 0)
	return err
}

func readRecord(ctx context.Context, in thrift.TProtocol, depth int) (r record, err error) {
	for {
		_, kind, id, err := in.ReadFieldBegin(ctx)
		if err != nil || kind == thrift.STOP {
			return r, err
		}
		value, err := read(ctx, in, kind, depth+1)
		if err != nil {
			return nil, err
		}
		r = append(r, field{id, value})
	}
}

func read(ctx context.Context, in thrift.TProtocol, kind thrift.TType, depth int) (any, error) {
	if depth > maxDepth {
		return nil, errors.New("the reply is nested too deeply")
	}
	switch kind {
	case thrift.BOOL:
		return in.ReadBool(ctx)
	case thrift.BYTE:
		return in.ReadByte(ctx)
	case thrift.I16:
		return in.ReadI16(ctx)
	case thrift.I32:
		return in.ReadI32(ctx)
	case thrift.I64:
		return in.ReadI64(ctx)
	case thrift.DOUBLE:
		return in.ReadDouble(ctx)
	case thrift.STRING:
		return in.ReadString(ctx)
	case thrift.STRUCT:
		return readRecord(ctx, in, depth)
	case thrift.LIST, thrift.SET, thrift.MAP:
		return readContainer(ctx, in, kind, depth)
	}
	return nil, fmt.Errorf("the reply has the unknown type %d", kind)
}

// readContainer allocates only for the items that arrive, whatever size is claimed.
func readContainer(ctx context.Context, in thrift.TProtocol, kind thrift.TType, depth int) (c container, err error) {
	var size int
	c.kind = kind
	if kind == thrift.MAP {
		c.key, c.element, size, err = in.ReadMapBegin(ctx)
		size *= 2
	} else {
		c.element, size, err = in.ReadListBegin(ctx)
	}
	for i := 0; i < size && err == nil; i++ {
		next := c.element
		if kind == thrift.MAP && i%2 == 0 {
			next = c.key
		}
		var item any
		item, err = read(ctx, in, next, depth+1)
		c.items = append(c.items, item)
	}
	return c, err
}
