package rollout

import (
	"context"
	"fmt"

	"slipway/internal/plan"
	"slipway/internal/progress"
	"slipway/internal/provider"
	"slipway/internal/record"
)

// do carries out one operation.
func (r *Rollout) do(ctx context.Context, op *plan.Op, task progress.Task) error {
	h := op.Host
	switch a := op.Action.(type) {
	// The provider.
	case plan.ApplyMachines:
		return r.Site.ApplyMachines(ctx, a.Want)
	case plan.IssueCredential:
		return r.Site.Provider().(provider.Issuer).Issue(ctx, r.World.UID, r.Decision.Desired.CloudSecret)
	case plan.RevokeRules:
		return r.Site.Provider().(provider.Revoker).Revoke(ctx, r.World.UID)
	case plan.DestroyMachine:
		return r.destroyMachine(ctx, h)
	case plan.DestroyCluster:
		return r.Site.Provider().Destroy(ctx, r.World.UID)

	// The record, the lock and the spec.
	case plan.StoreRecord:
		return r.storeRecord(ctx, a)
	case plan.RecordEtcd:
		return r.recordEtcd(ctx)
	case plan.RecordSpec:
		return r.recordSpec(ctx)
	case plan.ReleaseLock:
		r.locked.Store(false)
		r.Lock.Release(ctx)
		return nil
	case plan.SaveSpec:
		return r.SaveSpec()

	// A host's files and units.
	case plan.RunHook:
		return r.runHook(ctx, a, task)
	case plan.InstallPackages:
		return r.installPackages(ctx, h, a, task)
	case plan.Put:
		return r.put(ctx, h, a, task)
	case plan.ImportImages:
		return r.writer(h.Name).ImportImages(ctx, a.Archives)
	case plan.ConfirmDown:
		return r.confirmDown(ctx, a)
	case plan.RunUnits:
		return r.runUnits(ctx, h, a, task)
	case plan.ControlUnits:
		return r.controlUnits(ctx, h, a, task)
	case plan.Maintain:
		return r.maintain(ctx, h, a, task)
	case plan.Tidy:
		return r.writer(h.Name).Tidy(ctx, a)

	// etcd.
	case plan.AwaitEtcd:
		return r.awaitEtcd(ctx, task)
	case plan.JoinEtcd:
		return r.joinEtcd(ctx, h, a, task)
	case plan.LeaveEtcd:
		return r.leaveEtcd(ctx, h, a)
	case plan.RevertEtcd:
		return r.revertEtcd(ctx, h)
	case plan.CompactEtcd:
		return r.Etcd.Compact(ctx)
	case plan.DefragmentEtcd:
		return r.defragment(ctx, h, a, task)
	case plan.ClearNoSpace:
		return r.Etcd.ClearNoSpace(ctx, a.Hosts)

	// The API.
	case plan.AwaitAPI:
		return r.awaitAPI(ctx, task)
	case plan.ApplyNode:
		return r.API.ApplyNode(ctx, a.Node)
	case plan.AwaitNode:
		return r.awaitNode(ctx, h, task)
	case plan.ApplyObjects:
		return r.applyObjects(ctx, a)
	case plan.AwaitService:
		return r.awaitService(ctx, a, task)
	case plan.AwaitNetwork:
		return r.awaitNetwork(ctx, task)
	case plan.AwaitDNS:
		return r.awaitDNS(ctx, h, task)
	case plan.PruneObjects:
		return r.pruneObjects(ctx, a)
	case plan.DeleteLoadBalancers:
		return r.deleteLoadBalancers(ctx, task)
	case plan.InstallChart:
		return r.installChart(ctx, a)
	case plan.RemoveChart:
		return r.removeChart(ctx, a)

	// A host that leaves.
	case plan.Drain:
		return r.drain(ctx, h, a, task)
	case plan.Uncordon:
		return r.API.Uncordon(ctx, h.Node)
	case plan.Retire:
		return r.retire(ctx, h)
	case plan.Clean:
		return r.writer(h.Name).Clean(ctx, a)
	case plan.Forget:
		return r.forget(ctx, h)

	// Hosts of kubeadm's.
	case plan.TakeOver:
		return r.takeOver(ctx, h, a, task)
	case plan.HandBack:
		return r.handBack(ctx, h, a, task)
	case plan.Disown:
		return r.writer(h.Name).Disown(ctx)
	case plan.RecordAdoption:
		return r.recordAdoption(ctx, a)

	// Backups.
	case plan.TakeBackup:
		return r.takeBackup(ctx, h, a)
	case plan.UnpackSnapshot:
		return r.unpackSnapshot(ctx, h, a)
	case plan.StopUnits:
		return r.writer(h.Name).RetireUnits(ctx, a.Units)
	case plan.SwapData:
		return r.writer(h.Name).SwapEtcdData(ctx, r.replacedSuffix())
	case plan.RecordRestore:
		return r.store.Update(ctx, func(next *record.Record) { next.Restore = a.Restore })
	case plan.DropNodes:
		return r.dropNodes(ctx)

	// Rotations.
	case plan.AwaitCA:
		return r.awaitCA(ctx, a)
	case plan.MarkCAsTrusted:
		return r.markCAsTrusted(ctx, a)
	case plan.MarkKeySigning:
		return r.markKeySigning(ctx, a)
	case plan.ReplacePods:
		return r.replacePods(ctx, a, task)
	case plan.ReissueTokens:
		return r.reissueTokens(ctx, a)
	case plan.ForgetClientCAs:
		return r.forgetClientCAs(ctx)
	case plan.RewriteSecrets:
		return r.API.RewriteSecrets(ctx, task)
	}
	return fmt.Errorf("no way to carry out %T", op.Action)
}
