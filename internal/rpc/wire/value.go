package wire

import (
	"fmt"

	"orch/internal/salt/value"
	"orch/proto"
)

// A small value can hold one list many times over, and be vast once written out.
const maxMembers = 5_000_000

func errTooMany() error { return fmt.Errorf("the value has more than %d members", maxMembers) }

// Encode returns v as a message. Tuples become lists, and other objects their text.
func Encode(v any) (*proto.Value, error) {
	budget := maxMembers
	return encode(v, 0, &budget)
}

func encode(v any, depth int, budget *int) (*proto.Value, error) {
	if depth > value.MaxDepth {
		return nil, value.ErrTooDeep
	}
	if *budget--; *budget < 0 {
		return nil, errTooMany()
	}
	if items, ok := value.Items(v); ok {
		list, err := encodeAll(items, depth, budget)
		return &proto.Value{Kind: &proto.Value_List{List: list}}, err
	}
	switch v := v.(type) {
	case nil:
		return &proto.Value{}, nil
	case bool:
		return &proto.Value{Kind: &proto.Value_Bool{Bool: v}}, nil
	case int:
		return &proto.Value{Kind: &proto.Value_Int{Int: int64(v)}}, nil
	case float64:
		return &proto.Value{Kind: &proto.Value_Float{Float: v}}, nil
	case value.Bytes:
		return &proto.Value{Kind: &proto.Value_Bytes{Bytes: []byte(v)}}, nil
	case *value.Dict:
		pairs := make([]any, 0, 2*v.Len())
		for key, item := range v.All() {
			pairs = append(pairs, key, item)
		}
		dict, err := encodeAll(pairs, depth, budget)
		return &proto.Value{Kind: &proto.Value_Dict{Dict: dict}}, err
	}
	return &proto.Value{Kind: &proto.Value_Text{Text: []byte(value.Str(v))}}, nil
}

func encodeAll(items []any, depth int, budget *int) (*proto.Values, error) {
	all := &proto.Values{Items: make([]*proto.Value, len(items))}
	for i, item := range items {
		var err error
		if all.Items[i], err = encode(item, depth+1, budget); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// Decode returns the value in a message, made anew. A nil message is None.
func Decode(message *proto.Value) any {
	switch kind := message.GetKind().(type) {
	case *proto.Value_Bool:
		return kind.Bool
	case *proto.Value_Int:
		return int(kind.Int)
	case *proto.Value_Float:
		return kind.Float
	case *proto.Value_Text:
		return string(kind.Text)
	case *proto.Value_Bytes:
		return value.Bytes(kind.Bytes)
	case *proto.Value_List:
		return value.NewList(decodeAll(kind.List.GetItems())...)
	case *proto.Value_Dict:
		pairs := decodeAll(kind.Dict.GetItems())
		return value.NewDict(pairs[:len(pairs)&^1]...)
	}
	return nil
}

func decodeAll(messages []*proto.Value) []any {
	items := make([]any, len(messages))
	for i, message := range messages {
		items[i] = Decode(message)
	}
	return items
}

// DecodeDict is Decode for a message that should hold a dict. Anything else gives an empty one.
func DecodeDict(message *proto.Value) *value.Dict {
	if dict, ok := Decode(message).(*value.Dict); ok {
		return dict
	}
	return value.NewDict()
}

// NewCall returns the message for a function and its arguments.
func NewCall(function string, positional []any, keywords *value.Dict) (*proto.Call, error) {
	list, err := Encode(value.NewList(positional...))
	if err != nil {
		return nil, err
	}
	kwargs, err := Encode(keywords)
	return &proto.Call{Function: function, Args: list.GetList().GetItems(), Kwargs: kwargs}, err
}

// Arguments returns the arguments of a call.
func Arguments(call *proto.Call) (positional []any, keywords *value.Dict) {
	return decodeAll(call.GetArgs()), DecodeDict(call.GetKwargs())
}
