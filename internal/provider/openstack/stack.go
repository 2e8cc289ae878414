package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/orchestration/v1/stackevents"
	"github.com/gophercloud/gophercloud/v2/openstack/orchestration/v1/stackresources"
	"github.com/gophercloud/gophercloud/v2/openstack/orchestration/v1/stacks"
	"github.com/gophercloud/gophercloud/v2/openstack/orchestration/v1/stacktemplates"
	"github.com/gophercloud/gophercloud/v2/pagination"

	"slipway/internal/progress"
	"slipway/internal/wait"
)

// A stack is the cluster's Heat stack as it stands.
type stack struct {
	*stacks.RetrievedStack
	*model
	template parsed
}

func busy(status string) bool { return strings.HasSuffix(status, "_IN_PROGRESS") }

func (s *stack) complete() bool {
	return s.Status == "CREATE_COMPLETE" || s.Status == "UPDATE_COMPLETE"
}

func (s *stack) output(key string) string {
	for _, output := range s.Outputs {
		if value, ok := output["output_value"].(string); ok && output["output_key"] == key {
			return value
		}
	}
	return ""
}

// find returns nil if there is no stack.
func (o *openStack) find(ctx context.Context) (*stack, error) {
	if err := o.connect(ctx); err != nil {
		return nil, err
	}
	s := new(stack)
	var text []byte
	var err error
	if s.RetrievedStack, err = stacks.Find(ctx, o.heat, o.stackName()).Extract(); err == nil {
		text, err = stacktemplates.Get(ctx, o.heat, s.Name, s.ID).Extract()
	}
	if gophercloud.ResponseCodeIs(err, http.StatusNotFound) {
		return nil, nil
	}
	if err == nil {
		s.template, err = parse(text)
	}
	if err == nil {
		s.model, err = s.template.model()
	}
	if err != nil {
		return nil, fmt.Errorf("stack %s: %w", o.stackName(), explain(err))
	}
	return s, nil
}

// settled is find, once no one is changing the stack. Heat would let a second update cancel the first.
func (o *openStack) settled(ctx context.Context) (*stack, error) {
	for {
		s, err := o.find(ctx)
		if s == nil || !busy(s.Status) {
			return s, err
		}
		if err := o.follow(ctx, s.ID, "wait for the change under way", o.lastEvent(ctx, s.ID), true); err != nil && !errors.Is(err, errFailed) {
			return nil, err
		}
	}
}

// A request is a stack's whole definition. gophercloud's own would look for the nested template on disk.
type request map[string]any

func (r request) ToStackCreateMap() (map[string]any, error) { return r, nil }
func (r request) ToStackUpdateMap() (map[string]any, error) { return r, nil }

var (
	// errBusy says that another run came first.
	errBusy   = errors.New("the stack is busy")
	errFailed = errors.New("the stack has failed")
)

// send creates or updates the stack, and waits for the end. Without rollback, a failure deletes nothing.
func (o *openStack) send(ctx context.Context, s *stack, template []byte) error {
	r := request{"template": string(template), "files": serverTemplates(), "disable_rollback": true,
		"timeout_mins": max(1, int(cmp.Or(o.cfg.Timeout, time.Hour).Minutes())), "tags": "slipway"}
	var id, action, marker string
	var err error
	if s == nil {
		var created *stacks.CreatedStack
		r["stack_name"], action = o.stackName(), "create"
		if created, err = stacks.Create(ctx, o.heat, r).Extract(); err == nil {
			id = created.ID
		}
	} else {
		id, action, marker = s.ID, "update", o.lastEvent(ctx, s.ID)
		err = stacks.Update(ctx, o.heat, s.Name, id, r).ExtractErr()
	}
	if gophercloud.ResponseCodeIs(err, http.StatusConflict) {
		return fmt.Errorf("%w: %w", errBusy, explain(err))
	}
	if _, answered := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); answered {
		return fmt.Errorf("stack %s: Heat refuses it, and nothing was changed: %w; %s", o.stackName(), explain(err), advice(explain(err).Error()))
	}
	if err != nil {
		return err
	}
	if err := o.follow(ctx, id, action, marker, s == nil); !errors.Is(err, errFailed) {
		return err
	}
	return o.failure(ctx, id, "nothing was rolled back, and the next `slipway up` carries on")
}

func (o *openStack) delete(ctx context.Context, s *stack) error {
	marker := o.lastEvent(ctx, s.ID)
	if err := stacks.Delete(ctx, o.heat, s.Name, s.ID).ExtractErr(); gophercloud.ResponseCodeIs(err, http.StatusConflict) {
		return fmt.Errorf("%w: %w", errBusy, explain(err))
	} else if err != nil {
		return fmt.Errorf("stack %s: %w", s.Name, explain(err))
	}
	if err := o.follow(ctx, s.ID, "delete", marker, false); !errors.Is(err, errFailed) {
		return err
	}
	return o.failure(ctx, s.ID, "then run `slipway down` again")
}

func (o *openStack) lastEvent(ctx context.Context, id string) (marker string) {
	pager := stackevents.List(o.heat, o.stackName(), id, stackevents.ListOpts{SortDir: stackevents.SortDesc, Limit: 1})
	_ = pager.EachPage(ctx, func(_ context.Context, page pagination.Page) (bool, error) { // without a marker, old events are shown too
		if events, _ := stackevents.ExtractEvents(page); len(events) > 0 {
			marker = events[0].ID
		}
		return false, nil
	})
	return marker
}

// follow shows the stack's events until it is at rest. Heat may answer a request before it changes the status,
// so the status counts only once an event, or the status itself, has shown that the change began.
func (o *openStack) follow(ctx context.Context, id, action, marker string, began bool) error {
	return progress.Do(o.Progress, "stack "+o.stackName(), action, func(task progress.Task) error {
		tasks := map[string]progress.Task{}
		defer func() {
			for _, open := range tasks {
				open.End(ctx.Err())
			}
		}()
		asked := time.Now()
		for pause := time.Second / 10; ; pause = min(pause*5/4, 3*time.Second) {
			pager := stackevents.List(o.heat, o.stackName(), id, stackevents.ListOpts{SortDir: stackevents.SortAsc, Marker: marker})
			events, _ := all(ctx, pager, stackevents.ExtractEvents) // they are only for show
			for _, event := range events {
				began, marker = began || marker != "", event.ID
				o.show(event, task, tasks)
			}
			listed, err := all(ctx, stacks.List(o.heat, stacks.ListOpts{ID: id}), stacks.ExtractStacks)
			switch {
			case err != nil:
				return err
			case len(listed) == 0:
				return nil
			case busy(listed[0].Status):
				began = true
			case !began && time.Since(asked) < time.Minute:
			case strings.HasSuffix(listed[0].Status, "_FAILED"):
				return errFailed
			case action != "delete" || listed[0].Status == "DELETE_COMPLETE":
				return nil
			case time.Since(asked) > time.Minute:
				return errFailed
			}
			if err := wait.Sleep(ctx, pause); err != nil {
				return err
			}
		}
	})
}

// show gives each machine and the balancer a line of their own, and the rest the stack's.
func (o *openStack) show(event stackevents.Event, stack progress.Task, tasks map[string]progress.Task) {
	verb, _, _ := strings.Cut(strings.ToLower(event.ResourceStatus), "_")
	name, isMachine := strings.CutPrefix(event.ResourceName, machinePrefix)
	switch open := tasks[name]; {
	case !isMachine && name != "balancer" || verb == "update" && open == nil:
		stack.Update(event.ResourceName + " " + event.ResourceStatus)
	case busy(event.ResourceStatus) && open == nil:
		tasks[name] = o.Progress.Start(name, verb+" in the stack")
	case open != nil && strings.HasSuffix(event.ResourceStatus, "_FAILED"):
		open.End(errors.New(event.ResourceStatusReason))
		delete(tasks, name)
	case open != nil && !busy(event.ResourceStatus):
		open.End(nil)
		delete(tasks, name)
	}
}

func (o *openStack) resources(ctx context.Context, id string, depth int) ([]stackresources.Resource, error) {
	return all(ctx, stackresources.List(o.heat, o.stackName(), id, stackresources.ListOpts{Depth: depth}), stackresources.ExtractResources)
}

// failure gives the reasons of the innermost resources. The stack's own wraps only one of them, in several layers.
func (o *openStack) failure(ctx context.Context, id, next string) error {
	resources, err := o.resources(ctx, id, 2)
	if err != nil {
		return fmt.Errorf("stack %s has failed, and its resources cannot be listed: %w", o.stackName(), err)
	}
	failed := slices.DeleteFunc(resources, func(r stackresources.Resource) bool {
		return !strings.HasSuffix(r.Status, "_FAILED") || strings.HasSuffix(r.StatusReason, "aborted") || strings.HasSuffix(r.StatusReason, "cancelled")
	})
	var reasons []string
	for _, r := range failed {
		if !slices.ContainsFunc(failed, func(inner stackresources.Resource) bool { return inner.ParentResource == r.Name }) {
			name := strings.TrimPrefix(strings.TrimPrefix(r.ParentResource+": "+r.Name, ": "), machinePrefix)
			reasons = append(reasons, name+": "+strings.Join(strings.Fields(strings.Replace(r.StatusReason, "resources."+r.Name+": ", "", 1)), " "))
		}
	}
	if slices.Sort(reasons); len(reasons) == 0 {
		listed, _ := all(ctx, stacks.List(o.heat, stacks.ListOpts{ID: id}), stacks.ExtractStacks) // it has failed all the same
		for _, s := range listed {
			reasons = append(reasons, s.StatusReason)
		}
	}
	text := strings.Join(reasons[:min(len(reasons), 10)], "\n  ")
	return fmt.Errorf("stack %s has failed:\n  %s\n%s; %s", o.stackName(), text, advice(text), next)
}
