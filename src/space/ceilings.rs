//! Setting the hard limits.

use super::{Account, Space};
use crate::os::lock;
use crate::report::{Error, Result};

impl Space {
    /// Sets the limit of the whole heap and those of its three accounts, where zero means none. Fails, and
    /// changes nothing, if more is in use.
    pub fn set_limits(&self, total: usize, accounts: [usize; 3]) -> Result<()> {
        let pool = &mut *lock(&self.pool);
        let needed = self.ledger.committed() - pool.warm_bytes();
        let of_accounts =
            Account::ALL.map(|it| (it.name(), accounts[it as usize], self.ledger.occupied_by(it)));
        for (name, limit, in_use) in [("", total, needed)].into_iter().chain(of_accounts) {
            if limit != 0 && in_use > limit {
                return Err(Error::out_of_memory(format!(
                    "GCHeapHardLimit{name} cannot be {limit} bytes, since {in_use} are in use"
                )));
            }
        }
        self.ledger.set_limits(total, accounts);
        if total != 0 {
            self.shrink(pool, total - needed);
        }
        self.restrain_huge_pages(pool);
        Ok(())
    }
}
