//! Mailbox rings and messages, PDI, CDO and control code of the Ryzen AI NPU.
