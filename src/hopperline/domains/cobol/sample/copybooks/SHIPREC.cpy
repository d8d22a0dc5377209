      *> Consignment. Sizes are centimetres, weight is kilograms.
       01  SHIPMENT.
           05  SHP-WAYBILL         PIC X(11).
           05  SHP-ORIGIN          PIC XX.
           05  SHP-ZONE            PIC 9.
           05  SHP-WEIGHT          PIC 9(4)V9.
           05  SHP-SIZE.
               10  SHP-LENGTH      PIC 9(3).
               10  SHP-WIDTH       PIC 9(3).
               10  SHP-HEIGHT      PIC 9(3).
           05  SHP-GOODS-VALUE     PIC 9(6)V99.
           05  SHP-COMMODITY       PIC X(6).
           05  SHP-HAZARD-FLAG     PIC X.
               88  SHP-HAZARDOUS   VALUE 'Y'.
           05  SHP-FREIGHT         PIC 9(5)V99.
