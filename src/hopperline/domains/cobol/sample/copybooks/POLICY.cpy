      *> Household policy, one record per period of cover.
       01  POLICY-RECORD.
           03  POL-NUMBER          PIC X(10).
           03  POL-START-DATE      PIC 9(8).
           03  POL-END-DATE        PIC 9(8).
           03  POL-SUM-INSURED     PIC S9(7) COMP-3.
           03  POL-EXCESS          PIC S9(4) COMP-3.
           03  POL-PREMIUM         PIC S9(5)V99 COMP-3.
           03  POL-CLAIM-FREE-YRS  PIC S99 COMP-3.
           03  POL-FLOOD-OPTION    PIC X.
               88  POL-HAS-FLOOD   VALUE 'Y'.
