      * MEMBER MASTER.  VSAM KSDS, 160 BYTES, KEY MEM-NO.
       01  MEM-REC.
           05  MEM-NO              PIC 9(6).
           05  MEM-FARM            PIC X(24).
           05  MEM-POSTCODE        PIC X(8).
           05  MEM-STATUS          PIC X.
               88  MEM-ACTIVE      VALUE 'A'.
               88  MEM-SUSPENDED   VALUE 'S'.
               88  MEM-ON-NOTICE   VALUE 'N'.
               88  MEM-CEASED      VALUE 'C'.
           05  MEM-CONTRACT        PIC X.
               88  MEM-LIQUID      VALUE 'L'.
               88  MEM-CHEESE      VALUE 'M'.
               88  MEM-ORGANIC     VALUE 'O'.
           05  MEM-ROUTE           PIC 9(3).
           05  MEM-PICKUP          PIC X.
               88  MEM-DAILY       VALUE 'D'.
               88  MEM-ALT-DAY     VALUE 'E'.
           05  MEM-VAT-SIZE        PIC 9(5).
           05  MEM-JOINED          PIC 9(8).
           05  MEM-LEFT            PIC 9(8).
           05  MEM-PAY-BY          PIC X.
               88  MEM-BY-BANK     VALUE 'B'.
               88  MEM-BY-CHEQUE   VALUE 'Q'.
           05  MEM-SORT-CODE       PIC X(6).
           05  MEM-ACCOUNT         PIC X(8).
           05  MEM-BANK-CHGD       PIC 9(8).
           05  MEM-AB-FAILS        PIC 99.
           05  MEM-YTD-LTRS        PIC S9(9) COMP-3.
           05  MEM-LYR-LTRS        PIC S9(9) COMP-3.
           05  MEM-YTD-PAY         PIC S9(7)V99 COMP-3.
           05  MEM-AVG-PAY         PIC S9(7)V99 COMP-3.
           05  FILLER              PIC X(50).
