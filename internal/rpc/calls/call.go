// Package calls declares what an operator may ask of the master. The bus, HTTP, the reactor and orchctl all work from these declarations.
package calls

import (
	"context"
	"maps"
	"slices"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
)

// Trait is something about a call that those who carry it must know.
type Trait uint

const (
	// Reads changes nothing, and is audited only when it is refused.
	Reads Trait = 1 << iota
	// Changes is in the audit log before it does anything.
	Changes
	// AuditsItself is for a change whose handler stores the audit entry in its own transaction, which saves a commit.
	AuditsItself
	// Waits may hold its answer until there is news.
	Waits
	// ReadsTree may take a snapshot first, which is slow for a large tree that is new.
	ReadsTree
	// OutlastsReboot is waited for while the master's machine reboots, which a run may cause.
	OutlastsReboot
)

// Call is a request of type Q with an answer of type A. Only forAdmins, forEveryone and byRules make one.
type Call[Q, A protobuf.Message] struct {
	Method wire.Method
	// Everyone is set if any operator may make it. Otherwise it is for administrators, unless it is Ruled.
	Everyone bool
	// Audit says what a request asks for.
	Audit func(Q) Line
}

// Ruled is a call that an operator's rules may allow. The master cannot serve it without a function that asks them.
type Ruled[Q, A protobuf.Message] struct{ Call[Q, A] }

// declared is filled as the package's variables are, and never changes afterwards.
var declared = map[wire.Method]Trait{}

func forAdmins[Q, A protobuf.Message](method wire.Method, traits Trait, audit func(Q) Line) Call[Q, A] {
	if _, taken := declared[method]; taken {
		panic("the call " + method + " is declared twice")
	}
	declared[method] = traits
	return Call[Q, A]{Method: method, Audit: audit}
}

func forEveryone[Q, A protobuf.Message](method wire.Method, traits Trait, audit func(Q) Line) Call[Q, A] {
	call := forAdmins[Q, A](method, traits, audit)
	call.Everyone = true
	return call
}

func byRules[Q, A protobuf.Message](method wire.Method, traits Trait, audit func(Q) Line) Ruled[Q, A] {
	return Ruled[Q, A]{forAdmins[Q, A](method, traits, audit)}
}

// Methods returns the method of every call, sorted.
func Methods() []wire.Method { return slices.Sorted(maps.Keys(declared)) }

// Has reports whether the call of a method has a trait.
func Has(method wire.Method, trait Trait) bool { return declared[method]&trait != 0 }

// Caller carries a request to the master, as an operator, and fills in the answer.
type Caller func(ctx context.Context, method wire.Method, request, answer protobuf.Message) error

// Ask makes the call. The answer is never nil.
func (c Call[Q, A]) Ask(ctx context.Context, via Caller, request Q) (A, error) {
	var none A
	answer := none.ProtoReflect().New().Interface().(A)
	err := via(ctx, c.Method, request, answer)
	return answer, err
}
