package minion

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/protobuf/encoding/protodelim"

	"orch/internal/rpc/wire"
	"orch/minion/internal/work"
	"orch/proto"
)

// A node has one connection to the master, so `orch-minion call` goes through the running minion.
// Its socket is in a folder that only the minion's user can enter.
const socketFolder = "call"

// socketIn names the socket through its open folder, since an address holds only about 100 bytes.
func socketIn(folder *os.File) string { return fmt.Sprintf("/proc/self/fd/%d/socket", folder.Fd()) }

// listenForCalls answers calls until stop is called. The data folder must be locked.
func listenForCalls(dataDir string, worker *work.Worker) (stop func(), err error) {
	path := filepath.Join(dataDir, socketFolder)
	if err := errors.Join(os.RemoveAll(path), os.Mkdir(path, 0o700)); err != nil {
		return nil, err
	}
	folder, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", socketIn(folder))
	if err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	go func() {
		for {
			if conn, err := listener.Accept(); errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				time.Sleep(time.Second) // such as for lack of file descriptors
			} else {
				go answerCall(conn, worker)
			}
		}
	}()
	return func() { _ = errors.Join(listener.Close(), folder.Close()) }, nil
}

func answerCall(conn net.Conn, worker *work.Worker) {
	defer conn.Close()
	var call proto.Call
	if (protodelim.UnmarshalOptions{MaxSize: wire.MaxBody}).UnmarshalFrom(bufio.NewReader(conn), &call) != nil {
		return
	}
	ctx, hungUp := context.WithCancel(context.Background())
	defer hungUp()
	go func() {
		_, _ = io.Copy(io.Discard, conn) // however it ends, the caller is gone
		hungUp()
	}()
	worker.Call(ctx, &call, func(result *proto.CallResult) { _, _ = protodelim.MarshalTo(conn, result) })
}

// askMinion has the minion of a data folder make a call. It stops the function if ctx ends.
func askMinion(ctx context.Context, dataDir string, call *proto.Call) (*proto.CallResult, error) {
	var conn net.Conn
	folder, err := os.Open(filepath.Join(dataDir, socketFolder))
	if err == nil {
		defer folder.Close()
		conn, err = net.Dial("unix", socketIn(folder))
	}
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("only the user of the minion in %s may call it; try sudo", dataDir)
	} else if err != nil {
		return nil, fmt.Errorf("no minion is running in %s; start it, name its --data-dir, or use --local with trees on this node", dataDir)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var result *proto.CallResult
	if _, err = protodelim.MarshalTo(conn, call); err == nil {
		result, err = readAnswer(bufio.NewReader(conn))
	}
	if ctx.Err() != nil {
		return nil, errors.New("the call was interrupted")
	} else if err != nil {
		return nil, fmt.Errorf("the minion stopped during the call, so its outcome is unknown: %w", err)
	}
	return result, nil
}

// readAnswer waits for the answer that follows a provisional one, unless the call ends the minion first.
func readAnswer(from *bufio.Reader) (*proto.CallResult, error) {
	var first, last proto.CallResult
	reading := protodelim.UnmarshalOptions{MaxSize: wire.MaxBody}
	if err := reading.UnmarshalFrom(from, &first); err != nil {
		return nil, err
	}
	if first.Result.GetProvisional() && reading.UnmarshalFrom(from, &last) == nil {
		return &last, nil
	}
	return &first, nil
}
