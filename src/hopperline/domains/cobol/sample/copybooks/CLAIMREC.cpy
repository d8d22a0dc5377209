      *> Property claim as reported at first notice of loss.
       01  CLAIM-RECORD.
           05  CLM-NUMBER          PIC X(9).
           05  CLM-LOSS-DATE       PIC 9(8).
           05  CLM-PERIL           PIC XX.
               88  CLM-FIRE        VALUE 'FI'.
               88  CLM-THEFT       VALUE 'TH'.
               88  CLM-FLOOD       VALUE 'FL'.
           05  CLM-LOSS-AMOUNT     PIC 9(7)V99 COMP-3.
           05  CLM-ITEM-AGE        PIC 99.
           05  CLM-SALVAGE         PIC 9(5)V99 COMP-3.
           05  CLM-PAYABLE         PIC S9(7)V99 COMP-3.
